/* What KVM holds of a stopped guest, to and from a snapshot. */
#include "vmm/kvm/part.h"
#include "vmm/kvm/x86/x86.h"

enum {
	MSR_LIMIT = 255, /* that KVM takes in one call */
	MSR_TSC = 0x10,
	MSR_TSC_DEADLINE = 0x6e0,
	MSR_MTRR_DEFAULT = 0x2ff,
	PART_SIZE_LIMIT = 64 * KIB,
};

/* The headers of Linux 5.15 lack these. */
#ifndef KVM_CAP_XSAVE2
#define KVM_CAP_XSAVE2 208
#define KVM_GET_XSAVE2 _IOR(KVMIO, 0xcf, struct kvm_xsave)
#endif

/*
 * Reading the run state first has KVM take in pending events. The special registers hold the
 * LAPIC's base, so they go before it, and it goes before the MSRs, some of which need it.
 */
static const struct part vcpu_parts[] = {
	{ PART(MP_STATE) }, { PART(REGS) },	 { PART(SREGS) }, { PART(XSAVE) },
	{ PART(XCRS) },	    { PART(DEBUGREGS) }, { PART(LAPIC) },
};

static const struct part events_part = { PART(VCPU_EVENTS) };

static const struct part chip_parts[] = {
	{ PART(IRQCHIP), KVM_IRQCHIP_PIC_MASTER },
	{ PART(IRQCHIP), KVM_IRQCHIP_PIC_SLAVE },
	{ PART(IRQCHIP), KVM_IRQCHIP_IOAPIC },
};

#define ALLOW_GET(name) JAIL_ALLOW_IF(ioctl, 1, KVM_GET_##name)

const struct jail_call arch_saving_calls[] = {
	ALLOW_GET(MP_STATE),
	ALLOW_GET(REGS),
	ALLOW_GET(SREGS),
	ALLOW_GET(XSAVE),
	ALLOW_GET(XSAVE2),
	ALLOW_GET(XCRS),
	ALLOW_GET(DEBUGREGS),
	ALLOW_GET(LAPIC),
	ALLOW_GET(MSRS),
	ALLOW_GET(IRQCHIP),
	ALLOW_GET(VCPU_EVENTS),
	ALLOW_GET(CLOCK),
	JAIL_END,
};

struct arch_state {
	bool has_xcrs;
	size_t xsave_size; /* 0: this KVM knows only the first 4 KiB */
	uint32_t msr_count;
	uint32_t msrs[MSR_LIMIT];
};

/* KVM's list leaves out the MTRRs. A deadline counts from the TSC, so it goes last. */
struct arch_state *state_list_registers(const struct board *board)
{
	struct arch_state *registers = xalloc(sizeof(*registers));
	AUTO_FREE struct kvm_msr_list *list = xalloc(sizeof(*list) + sizeof(registers->msrs));
	int xsave_size = ioctl(board->vm_fd, KVM_CHECK_EXTENSION, KVM_CAP_XSAVE2);

	registers->has_xcrs = ioctl(board->vm_fd, KVM_CHECK_EXTENSION, KVM_CAP_XCRS) > 0;
	registers->xsave_size = (size_t)MAX(xsave_size, 0);
	list->nmsrs = MSR_LIMIT - 2;
	if (ioctl(board->system_fd, KVM_GET_MSR_INDEX_LIST, list) < 0 ||
	    xsave_size > PART_SIZE_LIMIT)
		return registers;
	for (uint32_t i = 0; i < list->nmsrs; i++)
		if (list->indices[i] != MSR_TSC_DEADLINE)
			registers->msrs[registers->msr_count++] = list->indices[i];
	registers->msrs[registers->msr_count++] = MSR_MTRR_DEFAULT;
	registers->msrs[registers->msr_count++] = MSR_TSC_DEADLINE;
	return registers;
}

/* `request` is KVM_GET_MSRS or KVM_SET_MSRS. */
static bool access_msr(int vcpu_fd, unsigned long request, struct kvm_msr_entry *entry)
{
	AUTO_FREE struct kvm_msrs *one = xalloc(sizeof(*one) + sizeof(*entry));

	one->nmsrs = 1;
	one->entries[0] = *entry;
	if (ioctl(vcpu_fd, request, one) != 1)
		return false;
	*entry = one->entries[0];
	return true;
}

static uint64_t find_tsc(const struct kvm_msrs *msrs)
{
	FOR_EACH_OF(const struct kvm_msr_entry, entry, msrs->entries, MIN(msrs->nmsrs, MSR_LIMIT))
		if (entry->index == MSR_TSC)
			return entry->data;
	return 0;
}

/*
 * The list has some that this vCPU lacks. KVM stops at each, so they are tried one by one.
 * A deadline of 0 may have passed after the LAPIC was read, so a clone gets its interrupt again.
 */
static void read_msrs(int vcpu_fd, const struct arch_state *registers, struct kvm_msrs *all)
{
	for (uint32_t i = 0; i < registers->msr_count; i++) {
		struct kvm_msr_entry entry = { .index = registers->msrs[i] };

		if (!access_msr(vcpu_fd, KVM_GET_MSRS, &entry))
			continue;
		if (entry.index == MSR_TSC_DEADLINE && entry.data == 0)
			entry.data = find_tsc(all);
		all->entries[all->nmsrs++] = entry;
	}
}

/* KVM stops at one that cannot be written. That is no harm if it has its value already. */
static void write_msrs(int vcpu_fd, struct kvm_msrs *msrs)
{
	for (uint32_t left = MIN(msrs->nmsrs, MSR_LIMIT); left > 0;) {
		msrs->nmsrs = left;

		uint32_t done = (uint32_t)KVM_CALL(vcpu_fd, KVM_SET_MSRS, msrs);

		if (done == left)
			return;

		struct kvm_msr_entry wanted = msrs->entries[done], found = wanted;

		if (!access_msr(vcpu_fd, KVM_GET_MSRS, &found) || found.data != wanted.data)
			die("KVM refused the model-specific register %#x", wanted.index);
		left -= done + 1;
		memmove(msrs->entries, msrs->entries + done + 1, left * sizeof(wanted));
	}
}

/*
 * Before Linux 6.7, KVM takes a TSC within a second of the last one, at first 0, for a wish to
 * stay in step, and drops it. After a far one, the first vCPU's counts, and the others join it.
 */
static void unsettle_tsc(int vcpu_fd)
{
	access_msr(vcpu_fd, KVM_SET_MSRS, &(struct kvm_msr_entry){ MSR_TSC, .data = BIT(60) });
}

static void check_tsc(int vcpu_fd, uint64_t saved)
{
	struct kvm_msr_entry now = { MSR_TSC };

	if (!access_msr(vcpu_fd, KVM_GET_MSRS, &now) || now.data < saved || now.data >= BIT(60))
		die("KVM did not take the snapshot's TSC");
}

/* Returns the TSC. */
static uint64_t transfer_msrs(struct snapshot *snapshot, int vcpu_fd,
			      const struct arch_state *registers)
{
	size_t size = sizeof(struct kvm_msrs) + registers->msr_count * sizeof(struct kvm_msr_entry);
	AUTO_FREE struct kvm_msrs *msrs =
		xalloc(sizeof(*msrs) + MSR_LIMIT * sizeof(struct kvm_msr_entry));

	snapshot->failed |= registers->msr_count == 0;
	if (snapshot->saving)
		read_msrs(vcpu_fd, registers, msrs);
	snapshot_transfer(snapshot, msrs, size);

	uint64_t tsc = find_tsc(msrs);

	if (!snapshot->saving)
		write_msrs(vcpu_fd, msrs);
	return tsc;
}

static void transfer_vcpu(struct snapshot *snapshot, const struct board *board, unsigned index)
{
	static const struct part whole_xsave = { KVM_GET_XSAVE2, KVM_SET_XSAVE, "XSAVE" };
	const struct arch_state *registers = board->arch;
	bool sets_tsc = index == 0 && !snapshot->saving;
	int vcpu_fd = board->vcpu_fds[index];

	FOR_EACH(part, vcpu_parts)
		if (part->get == KVM_GET_XSAVE && registers->xsave_size)
			part_transfer(snapshot, vcpu_fd, &whole_xsave, registers->xsave_size);
		else if (part->get != KVM_GET_XCRS || registers->has_xcrs)
			part_transfer(snapshot, vcpu_fd, part, _IOC_SIZE(part->get));
	if (sets_tsc)
		unsettle_tsc(vcpu_fd);

	uint64_t tsc = transfer_msrs(snapshot, vcpu_fd, registers);

	if (sets_tsc)
		check_tsc(vcpu_fd, tsc);
	part_transfer(snapshot, vcpu_fd, &events_part, _IOC_SIZE(events_part.get));
}

/* The guest's clock goes on from where it stood, and guest-init is then told the date. */
static void transfer_chips(struct snapshot *snapshot, int vm_fd)
{
	struct kvm_clock_data clock = {};

	FOR_EACH(part, chip_parts)
		part_transfer(snapshot, vm_fd, part, _IOC_SIZE(part->get));
	if (snapshot->saving)
		snapshot->failed |= ioctl(vm_fd, KVM_GET_CLOCK, &clock) < 0;
	SNAPSHOT_TRANSFER(snapshot, clock.clock);
	if (!snapshot->saving)
		KVM_CALL(vm_fd, KVM_SET_CLOCK, &clock);
}

void arch_transfer(const struct board *board, struct snapshot *snapshot)
{
	for (unsigned i = 0; i < board->vcpu_count; i++)
		transfer_vcpu(snapshot, board, i);
	transfer_chips(snapshot, board->vm_fd);
}
