/* A vCPU's identity and first state. The guest sees one package, with one thread to a core. */
#include <asm/processor-flags.h>

#include "base/alloc.h"
#include "vmm/kvm/x86/x86.h"

enum {
	CPUID_LIMIT = 256,
	CPUID_SIZE = sizeof(struct kvm_cpuid2) + CPUID_LIMIT * sizeof(struct kvm_cpuid_entry2),
	LEVEL_THREAD = 1,
	LEVEL_CORE = 2,
	SEGMENT_CODE = 0xb,
	SEGMENT_DATA = 0x3,
	SEGMENT_BUSY_TSS = 0xb,
	MSR_MISC_ENABLE = 0x1a0,
	FAST_STRINGS = 1,
	MSR_MTRR_DEFAULT = 0x2ff,
	MTRR_ON_WRITE_BACK = 0x806,
};

struct topology {
	uint32_t index;
	uint32_t count;
	uint32_t bits; /* of an APIC ID that tell the cores apart */
	bool has_deadline_timer;
	bool has_steady_tsc;
};

static void set_bits(uint32_t *word, unsigned first, unsigned count, uint32_t value)
{
	uint32_t mask = (uint32_t)(BIT(count) - 1) << first;

	*word = (*word & ~mask) | (value << first & mask);
}

/* The last level of cache is shared by all, and the others by none. */
static void share_cache(struct kvm_cpuid_entry2 *leaf, const struct topology *topology)
{
	set_bits(&leaf->eax, 14, 12, (leaf->eax >> 5 & 7) == 3 ? topology->count - 1 : 0);
}

/*
 * AMX takes a permission that this process does not ask for. Without it, some kernels still offer
 * one half of the state, and a guest that turns that on faults as it boots.
 */
static void hide_amx(struct kvm_cpuid_entry2 *leaf)
{
	if (leaf->function == 0x7 && leaf->index == 0)
		leaf->edx &= ~(uint32_t)(BIT(22) | BIT(24) | BIT(25));
	if (leaf->function == 0x7 && leaf->index == 1) {
		leaf->eax &= ~(uint32_t)BIT(21);
		leaf->edx &= ~(uint32_t)BIT(8);
	}
	if (leaf->function == 0xd && leaf->index == 0)
		leaf->eax &= ~(uint32_t)(BIT(17) | BIT(18));
}

static void adjust_leaf(struct kvm_cpuid_entry2 *leaf, const struct topology *topology)
{
	switch (leaf->function) {
	case 0x1:
		set_bits(&leaf->ebx, 16, 8, 1U << topology->bits);
		set_bits(&leaf->ebx, 24, 8, topology->index);
		set_bits(&leaf->ecx, 5, 1, 0); /* no nested VT-x: less of KVM to attack */
		set_bits(&leaf->ecx, 24, 1, topology->has_deadline_timer);
		set_bits(&leaf->ecx, 31, 1, 1); /* under a hypervisor */
		set_bits(&leaf->edx, 28, 1, topology->count > 1);
		break;
	case 0x4:
		share_cache(leaf, topology);
		set_bits(&leaf->eax, 26, 6, (1U << topology->bits) - 1);
		break;
	case 0xa: /* no performance counters */
		leaf->eax = leaf->ebx = leaf->ecx = leaf->edx = 0;
		break;
	case 0x80000001:
		set_bits(&leaf->ecx, 2, 1, 0); /* no nested AMD-V */
		break;
	case 0x80000007:
		/* KVM says so whatever the host has found. The guest then takes kvmclock. */
		if (!topology->has_steady_tsc)
			set_bits(&leaf->edx, 8, 1, 0);
		break;
	case 0x80000008:
		set_bits(&leaf->ecx, 0, 8, topology->count - 1);
		set_bits(&leaf->ecx, 12, 4, topology->bits);
		break;
	case 0x8000001d:
		share_cache(leaf, topology);
		break;
	case 0x8000001e:
		leaf->eax = leaf->ebx = topology->index;
		leaf->ecx = 0;
		break;
	default:
		break;
	}
}

static void add_level(struct kvm_cpuid2 *cpuid, const struct topology *topology, uint32_t index,
		      uint32_t level)
{
	cpuid->entries[cpuid->nent++] = (struct kvm_cpuid_entry2){
		.function = 0xb,
		.index = index,
		.flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
		.eax = level == LEVEL_CORE ? topology->bits : 0,
		.ebx = level == LEVEL_CORE ? topology->count : 1,
		.ecx = level << 8 | index,
		.edx = topology->index,
	};
}

static void set_cpuid(int vcpu_fd, const struct kvm_cpuid2 *host, const struct topology *topology)
{
	AUTO_FREE struct kvm_cpuid2 *cpuid = memcpy(xalloc(CPUID_SIZE), host, CPUID_SIZE);
	uint32_t kept = 0;

	/* Leaves 0xb and 0x1f describe the host. Without 0x1f the guest uses 0xb, made anew. */
	for (uint32_t i = 0; i < cpuid->nent; i++) {
		adjust_leaf(&cpuid->entries[i], topology);
		hide_amx(&cpuid->entries[i]);
		if (cpuid->entries[i].function != 0xb && cpuid->entries[i].function != 0x1f)
			cpuid->entries[kept++] = cpuid->entries[i];
	}
	cpuid->nent = kept;
	add_level(cpuid, topology, 0, LEVEL_THREAD);
	add_level(cpuid, topology, 1, LEVEL_CORE);
	KVM_CALL(vcpu_fd, KVM_SET_CPUID2, cpuid);
}

/* What firmware would have set. */
static void set_msrs(int vcpu_fd)
{
	static const struct kvm_msr_entry entries[] = {
		{ .index = MSR_MISC_ENABLE, .data = FAST_STRINGS },
		{ .index = MSR_MTRR_DEFAULT, .data = MTRR_ON_WRITE_BACK },
	};
	AUTO_FREE struct kvm_msrs *msrs = xalloc(sizeof(*msrs) + sizeof(entries));

	msrs->nmsrs = ARRAY_SIZE(entries);
	memcpy(msrs->entries, entries, sizeof(entries));
	if (KVM_CALL(vcpu_fd, KVM_SET_MSRS, msrs) != ARRAY_SIZE(entries))
		die("KVM refused a model-specific register; use --engine emulated");
}

static struct kvm_segment flat_segment(uint16_t selector, uint8_t type)
{
	return (struct kvm_segment){
		.limit = UINT32_MAX,
		.selector = selector,
		.type = type,
		.present = 1,
		.db = 1,
		.s = 1,
		.g = 1,
	};
}

void cpu_enter_pvh(int vcpu_fd, uint64_t entry)
{
	struct kvm_regs registers = {
		.rip = entry,
		.rbx = START_INFO_ADDRESS,
		.rflags = X86_EFLAGS_FIXED,
	};
	struct kvm_sregs special;

	KVM_CALL(vcpu_fd, KVM_GET_SREGS, &special);
	special.cs = flat_segment(0x08, SEGMENT_CODE);
	special.ds = special.es = special.ss = special.fs = special.gs =
		flat_segment(0x10, SEGMENT_DATA);
	special.tr = (struct kvm_segment){
		.limit = 0x67, .selector = 0x18, .type = SEGMENT_BUSY_TSS, .present = 1
	};
	special.cr0 = X86_CR0_PE | X86_CR0_ET;
	special.cr4 = 0;
	KVM_CALL(vcpu_fd, KVM_SET_SREGS, &special);
	KVM_CALL(vcpu_fd, KVM_SET_REGS, &registers);
}

/* KVM is asked once: it describes the core that the caller is on, and a hybrid CPU's differ. */
void arch_set_up_vcpus(struct board *board)
{
	AUTO_FREE struct kvm_cpuid2 *host = xalloc(CPUID_SIZE);
	struct topology topology = {
		.count = board->vcpu_count,
		.has_deadline_timer = ioctl(board->system_fd, KVM_CHECK_EXTENSION,
					    KVM_CAP_TSC_DEADLINE_TIMER) > 0,
		.has_steady_tsc = board->host_trusts_tsc,
	};

	while (1U << topology.bits < topology.count)
		topology.bits++;
	host->nent = CPUID_LIMIT - 2;
	KVM_CALL(board->system_fd, KVM_GET_SUPPORTED_CPUID, host);
	for (; topology.index < topology.count; topology.index++) {
		set_cpuid(board->vcpu_fds[topology.index], host, &topology);
		set_msrs(board->vcpu_fds[topology.index]);
	}
	board->arch = state_list_registers(board);
}
