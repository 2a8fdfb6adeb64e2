/* A vCPU's features and registers. It has no performance counters, SVE or pointer authentication.
 */
#include "base/alloc.h"
#include "vmm/kvm/arm64/arm64.h"
#include "vmm/kvm/part.h"

#define CORE_REGISTER(member)                                  \
	(KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | \
	 offsetof(struct kvm_regs, regs.member) / sizeof(uint32_t))
#define MPIDR ARM64_SYS_REG(3, 0, 0, 0, 5)
#define AFFINITY_MASK 0xffffff

enum {
	REGISTER_LIMIT = 1024
};

/* Without SVE, none is larger. */
struct saved_register {
	uint64_t id;
	uint64_t value[2];
};

static void set_register(int vcpu_fd, uint64_t id, uint64_t value)
{
	KVM_CALL(vcpu_fd, KVM_SET_ONE_REG, &((struct kvm_one_reg){ id, (uintptr_t)&value }));
}

void arch_set_up_vcpus(struct board *board)
{
	uint64_t *affinities = xalloc(board->vcpu_count * sizeof(*affinities));
	struct kvm_vcpu_init wanted;

	KVM_CALL(board->vm_fd, KVM_ARM_PREFERRED_TARGET, &wanted);
	wanted.features[0] = BIT(KVM_ARM_VCPU_PSCI_0_2);
	for (unsigned i = 0; i < board->vcpu_count; i++) {
		KVM_CALL(board->vcpu_fds[i], KVM_ARM_VCPU_INIT, &wanted);
		KVM_CALL(board->vcpu_fds[i], KVM_GET_ONE_REG,
			 &((struct kvm_one_reg){ MPIDR, (uintptr_t)&affinities[i] }));
		affinities[i] &= AFFINITY_MASK;
		wanted.features[0] |= BIT(KVM_ARM_VCPU_POWER_OFF);
	}
	board->arch->affinities = affinities;
	gic_start(board->arch->gic_fd);
}

/* KVM has left it as the kernel wants it: at EL1, with interrupts masked and no MMU. */
void cpu_enter_kernel(int vcpu_fd, uint64_t entry, uint64_t tree_address)
{
	set_register(vcpu_fd, CORE_REGISTER(pc), entry);
	set_register(vcpu_fd, CORE_REGISTER(regs[0]), tree_address);
}

static void save_registers(struct snapshot *snapshot, int vcpu_fd)
{
	AUTO_FREE struct kvm_reg_list *list =
		xalloc(sizeof(*list) + REGISTER_LIMIT * sizeof(list->reg[0]));

	list->n = REGISTER_LIMIT;
	snapshot->failed |= ioctl(vcpu_fd, KVM_GET_REG_LIST, list) < 0;
	for (size_t i = 0; !snapshot->failed && i < list->n; i++) {
		struct saved_register one = { list->reg[i] };

		snapshot->failed |=
			(one.id & KVM_REG_SIZE_MASK) > KVM_REG_SIZE_U128 ||
			ioctl(vcpu_fd, KVM_GET_ONE_REG,
			      &(struct kvm_one_reg){ one.id, (uintptr_t)one.value }) < 0;
		SNAPSHOT_TRANSFER(snapshot, one);
	}
	SNAPSHOT_TRANSFER(snapshot, (struct saved_register){});
}

/* The timer's count is one of them, so the guest's clock goes on from where it stood. */
static void restore_registers(struct snapshot *snapshot, int vcpu_fd)
{
	for (;;) {
		struct saved_register one;

		SNAPSHOT_TRANSFER(snapshot, one);
		if (one.id == 0)
			return;
		if ((one.id & KVM_REG_SIZE_MASK) > KVM_REG_SIZE_U128 ||
		    ioctl(vcpu_fd, KVM_SET_ONE_REG,
			  &(struct kvm_one_reg){ one.id, (uintptr_t)one.value }) < 0)
			die("KVM refused the register %#jx", (uintmax_t)one.id);
	}
}

void cpu_transfer(struct snapshot *snapshot, int vcpu_fd)
{
	static const struct part parts[] = { { PART(MP_STATE) }, { PART(VCPU_EVENTS) } };

	(snapshot->saving ? save_registers : restore_registers)(snapshot, vcpu_fd);
	FOR_EACH(part, parts)
		part_transfer(snapshot, vcpu_fd, part, _IOC_SIZE(part->get));
}
