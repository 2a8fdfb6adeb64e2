/* The kernel's Image goes at the start of RAM, and the device tree and initramfs further up. */
#include <sys/stat.h>

#include "vmm/kvm/arm64/arm64.h"
#include "vmm/kvm/load.h"

enum {
	IMAGE_MAGIC = 0x644d5241,
	IS_BIG_ENDIAN = 1,
	TREE_ROOM = 2 * MIB,
};

struct image_header {
	uint32_t code[2];
	uint64_t offset; /* from a boundary of 2 MiB */
	uint64_t size;	 /* in memory */
	uint64_t flags;
	uint64_t reserved[3];
	uint32_t magic;
	uint32_t pe_offset;
};

/* `limit` is where the initramfs begins. Returns the entry point. */
static uint64_t load_kernel(const struct guest_memory *memory, int fd, uint64_t limit)
{
	struct image_header header;
	struct stat status;

	load_part(fd, &header, sizeof(header), 0);
	if (header.magic != IMAGE_MAGIC || header.flags & IS_BIG_ENDIAN || fstat(fd, &status) < 0)
		load_reject_kernel("it is not a little-endian arm64 Image");

	uint64_t entry = RAM_ADDRESS + header.offset;
	void *place = memory_at(memory, entry, header.size);

	if (!place || (uint64_t)status.st_size > header.size || entry + header.size > limit)
		load_reject_kernel("it does not fit in the guest's memory");
	load_part(fd, place, (uint64_t)status.st_size, 0);
	return entry;
}

/* All of it stays in the first GiB, since the initramfs has to be near the kernel. */
void arch_load_guest(const struct board *board, const struct machine *machine, int kernel_fd)
{
	const struct guest_memory *memory = &board->memory;
	uint64_t tree = RAM_ADDRESS + MIN(memory->regions[0].size, GIB) - TREE_ROOM;
	struct memory_region initramfs = load_initramfs(memory, machine->initramfs_fd, tree);

	device_tree_write(memory_at(memory, tree, TREE_ROOM), TREE_ROOM, board, machine,
			  &initramfs);
	cpu_enter_kernel(board->vcpu_fds[0], load_kernel(memory, kernel_fd, initramfs.address),
			 tree);
}
