/* A PC with nothing on its board but interrupt controllers. */
#include <cpuid.h>

#include "vmm/kvm/x86/x86.h"

const uint64_t arch_mmio_base = MMIO_ADDRESS;
const uint32_t arch_first_line = 5;
const bool arch_maps_registers = true;

/* It resets by a triple fault. The clock's watchdog would wake an idle guest twice a second. */
const char machine_kernel_options[] = "reboot=t no_timer_check tsc=nowatchdog ";

bool machine_has_virtualization(void)
{
	enum {
		VMX = 1 << 5,
		SVM = 1 << 2
	};
	unsigned eax, ebx, ecx, edx;

	return (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & VMX) ||
	       (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && ecx & SVM);
}

void arch_plan_memory(struct guest_memory *memory, uint64_t size)
{
	memory->regions[memory->count++] = (struct memory_region){ .size = MIN(size, HOLE_START) };
	if (size > HOLE_START)
		memory->regions[memory->count++] =
			(struct memory_region){ .address = HOLE_END, .size = size - HOLE_START };
}

unsigned long arch_vm_type(const struct board *board UNUSED)
{
	return 0;
}

/* With kvmclock and the deadline timer the guest needs no PIT, which turns AMD's AVIC off. */
void arch_create_chips(struct board *board)
{
	uint64_t identity_map = IDENTITY_MAP_ADDRESS;

	KVM_CALL(board->vm_fd, KVM_SET_IDENTITY_MAP_ADDR, &identity_map);
	KVM_CALL(board->vm_fd, KVM_SET_TSS_ADDR, (unsigned long)TSS_ADDRESS);
	KVM_CALL(board->vm_fd, KVM_CREATE_IRQCHIP, 0);
}

/* No port has anything behind it. Reading zeros, not ones, tells the kernel that no RTC is busy. */
bool arch_handle_exit(struct kvm_run *run)
{
	if (run->exit_reason != KVM_EXIT_IO)
		return false;
	if (run->io.direction == KVM_EXIT_IO_IN)
		memset((char *)run + run->io.data_offset, 0, (size_t)run->io.size * run->io.count);
	return true;
}
