/* What KVM makes of a vCPU's state, with no guest. It prints what it finds, and exits with 1 if
 * that is wrong. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "vmm/kvm/arch.h"

enum {
	VCPU_COUNT = 2,
	MSR_TSC = 0x10,
	LEAF_LIMIT = 256,
};

static struct board make_board(int system_fd, bool host_trusts_tsc)
{
	struct board board = { system_fd, KVM_CALL(system_fd, KVM_CREATE_VM, 0),
			       xalloc(VCPU_COUNT * sizeof(int)), VCPU_COUNT, host_trusts_tsc };

	arch_create_chips(&board);
	for (unsigned long i = 0; i < VCPU_COUNT; i++)
		board.vcpu_fds[i] = KVM_CALL(board.vm_fd, KVM_CREATE_VCPU, i);
	arch_set_up_vcpus(&board);
	return board;
}

static uint64_t read_tsc(int vcpu_fd)
{
	AUTO_FREE struct kvm_msrs *msrs = xalloc(sizeof(*msrs) + sizeof(msrs->entries[0]));

	msrs->nmsrs = 1;
	msrs->entries[0].index = MSR_TSC;
	KVM_CALL(vcpu_fd, KVM_GET_MSRS, msrs);
	return msrs->entries[0].data;
}

static bool has_invariant_tsc(int vcpu_fd)
{
	AUTO_FREE struct kvm_cpuid2 *cpuid =
		xalloc(sizeof(*cpuid) + LEAF_LIMIT * sizeof(cpuid->entries[0]));

	cpuid->nent = LEAF_LIMIT;
	KVM_CALL(vcpu_fd, KVM_GET_CPUID2, cpuid);
	FOR_EACH_OF(const struct kvm_cpuid_entry2, leaf, cpuid->entries, cpuid->nent)
		if (leaf->function == 0x80000007)
			return leaf->edx & BIT(8);
	return false;
}

int main(void)
{
	if (!machine_has_virtualization())
		die("this CPU cannot back /dev/kvm");

	int system_fd = kvm_check(open("/dev/kvm", O_RDWR | O_CLOEXEC), "open");
	struct board first = make_board(system_fd, true);
	struct snapshot snapshot = { .saving = true };

	/* Hardware boots a guest in less than the second that old kernels take for no time at all.
	 */
	poll(NULL, 0, 700);

	uint64_t saved = read_tsc(first.vcpu_fds[0]);

	arch_transfer(&first, &snapshot);

	struct board clone = make_board(system_fd, true), wary = make_board(system_fd, false);
	bool is_right = !snapshot.failed && !has_invariant_tsc(wary.vcpu_fds[0]);

	snapshot.saving = false;
	arch_transfer(&clone, &snapshot);
	for (unsigned i = 0; i < VCPU_COUNT; i++) {
		uint64_t tsc = read_tsc(clone.vcpu_fds[i]);

		printf("vCPU %u: saved at %ju, goes on at %ju\n", i, (uintmax_t)saved,
		       (uintmax_t)tsc);
		is_right &= tsc >= saved && tsc < 1000 * saved;
	}
	printf("invariant TSC: %d where the host trusts its own, %d where not\n",
	       has_invariant_tsc(first.vcpu_fds[0]), has_invariant_tsc(wary.vcpu_fds[0]));
	return !is_right;
}
