/* A board with nothing on it but a GICv3. The timers are the vCPUs' own, and PSCI is KVM's. */
#include "base/io.h"
#include "vmm/kvm/arm64/arm64.h"

enum {
	LEAST_ADDRESS_BITS = 32,
};

const uint64_t arch_mmio_base = MMIO_ADDRESS;
const uint32_t arch_first_line = KVM_ARM_IRQ_TYPE_SPI << KVM_ARM_IRQ_TYPE_SHIFT | FIRST_SHARED_LINE;
const bool arch_maps_registers = false;

const char machine_kernel_options[] = "";

/*
 * A program cannot ask the CPU, but the kernel makes the device only if it was started at EL2.
 * Under an emulator of programs the device would be another architecture's, which newer kernels
 * tell.
 */
bool machine_has_virtualization(void)
{
	AUTO_BUFFER struct buffer real = {};

	return (!read_file("/proc/sys/kernel/arch", KIB, &real) || equal(real.data, "aarch64\n")) &&
	       access("/dev/kvm", F_OK) == 0;
}

void arch_plan_memory(struct guest_memory *memory, uint64_t size)
{
	memory->regions[memory->count++] = (struct memory_region){ RAM_ADDRESS, size };
}

/* The default is 40 bits of address, which is more than Apple's CPUs have. */
unsigned long arch_vm_type(const struct board *board)
{
	uint64_t end = RAM_ADDRESS + board->memory.regions[0].size;
	unsigned limit =
		(unsigned)KVM_CALL(board->system_fd, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE);
	unsigned bits = LEAST_ADDRESS_BITS;

	while (BIT(bits) < end)
		bits++;
	if (bits > limit)
		die("this host's KVM has only %u bits of address for a guest; lower --memory",
		    limit);
	return KVM_VM_TYPE_ARM_IPA_SIZE(bits);
}

bool arch_handle_exit(struct kvm_run *run UNUSED)
{
	return false;
}

const struct jail_call arch_saving_calls[] = {
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_REG_LIST),    JAIL_ALLOW_IF(ioctl, 1, KVM_GET_ONE_REG),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_MP_STATE),    JAIL_ALLOW_IF(ioctl, 1, KVM_GET_VCPU_EVENTS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_DEVICE_ATTR), JAIL_END,
};

void arch_transfer(const struct board *board, struct snapshot *snapshot)
{
	for (unsigned i = 0; i < board->vcpu_count; i++)
		cpu_transfer(snapshot, board->vcpu_fds[i]);
	gic_transfer(snapshot, board);
}
