#include "vmm/machine.h"

#include "base/alloc.h"

/*
 * After a panic the guest resets at once, and that ends the VM. Every device can reach all of
 * memory, so the kernel need not clear 64 MiB for bounce buffers. Proactive compaction would wake
 * an idle guest twice a second.
 */
char *machine_command_line(const struct machine *machine)
{
	const struct guest_boot *boot = &machine->boot;

	return xformat("console=hvc0 quiet panic=-1 swiotlb=noforce %s"
		       "sysctl.vm.compaction_proactiveness=0 " GUEST_BOOT_VARIABLE "=%u,%u,%u,%u",
		       machine_kernel_options, boot->disk, boot->uid, boot->gid, boot->is_saved);
}
