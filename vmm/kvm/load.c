#include "vmm/kvm/load.h"

#include <sys/stat.h>

#include "base/log.h"

void load_reject_kernel(const char *reason)
{
	die("cannot load the kernel: %s", reason);
}

void load_part(int fd, void *data, uint64_t size, uint64_t offset)
{
	if (pread(fd, data, size, (off_t)offset) != (ssize_t)size)
		load_reject_kernel("the file is cut short");
}

struct memory_region load_initramfs(const struct guest_memory *memory, int fd, uint64_t end)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		die("cannot read the initramfs: %m");

	uint64_t size = (uint64_t)status.st_size, address = end - roundup(size, 4 * KIB);
	void *place = memory_at(memory, address, size);

	if (!place)
		die("the initramfs does not fit in the guest's memory");
	load_part(fd, place, size, 0);
	return (struct memory_region){ address, size, place };
}
