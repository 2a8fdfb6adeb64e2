#include "vmm/machine.h"

#include "base/io.h"

/*
 * After a panic the guest resets at once, and that ends the VM. Every device can reach all of
 * memory, so the kernel need not clear 64 MiB for bounce buffers. Proactive compaction would wake
 * an idle guest twice a second. An ordinary wait for RCU takes several of the guest's slow ticks.
 */
char *machine_command_line(const struct machine *machine)
{
	uint64_t numbers[sizeof(machine->boot) / sizeof(uint64_t)];
	AUTO_STRINGS struct strings words = {};

	memcpy(numbers, &machine->boot, sizeof(numbers));
	FOR_EACH(number, numbers)
		strings_add_format(&words, "%ju", (uintmax_t)*number);

	AUTO_FREE char *boot = strings_join(&words, ",");

	return xformat("console=hvc0 quiet panic=-1 swiotlb=noforce rcupdate.rcu_expedited=1 %s"
		       "sysctl.vm.compaction_proactiveness=0 " GUEST_BOOT_VARIABLE "=%s",
		       machine_kernel_options, boot);
}

char *machine_clock_source(void)
{
	AUTO_BUFFER struct buffer name = {};

	read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", KIB, &name);
	return xstrndup(name.data ?: "", strcspn(name.data ?: "", "\n"));
}
