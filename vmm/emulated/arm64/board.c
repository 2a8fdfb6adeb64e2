#include "vmm/emulated/board.h"

#include "base/alloc.h"

const char board_machine[] = "virt,gic-version=3,its=off,acpi=off";

/* With "max", emulating pointer authentication would take most of the time. */
const char board_cpu[] = "neoverse-n1";

char *board_kernel_options(void)
{
	return xstrdup("");
}

/* Left to itself, QEMU fills the slots from the last, and the disks would change names. */
char *board_device_options(enum machine_device index)
{
	return xformat(",bus=virtio-mmio-bus.%u", index);
}
