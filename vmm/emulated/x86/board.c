#include "vmm/emulated/board.h"

#include <time.h>
#include <x86intrin.h>

#include "base/alloc.h"

const char board_machine[] = "microvm,acpi=off,pit=on,rtc=on,isa-serial=off";
const char board_cpu[] = "max";

struct clock_reading {
	uint64_t ticks;
	int64_t nanoseconds;
};

/* The best of several tries, since any one may be interrupted between the two clocks. */
static struct clock_reading read_clocks(void)
{
	struct clock_reading best = {};
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < 16; i++) {
		uint64_t before = __rdtsc();
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);

		uint64_t width = __rdtsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct clock_reading){ before + width / 2,
						       now.tv_sec * 1000000000 + now.tv_nsec };
		}
	}
	return best;
}

/* The guest reads the host's counter, but under emulation cannot measure its rate. */
static unsigned long measure_tsc_khz(void)
{
	struct clock_reading start = read_clocks();

	nanosleep(&(struct timespec){ .tv_nsec = 8000000 }, NULL);

	struct clock_reading end = read_clocks();

	return (unsigned long)((double)(end.ticks - start.ticks) * 1e6 /
			       (double)(end.nanoseconds - start.nanoseconds));
}

/* lpj is the counter's ticks in one of the kernel's, at 100 Hz; it spares each CPU a calibration.
 */
char *board_kernel_options(void)
{
	unsigned long khz = measure_tsc_khz();

	return xformat("tsc=reliable tsc_early_khz=%lu lpj=%lu", khz, khz * 10);
}

char *board_device_options(enum machine_device index UNUSED)
{
	return xstrdup("");
}
