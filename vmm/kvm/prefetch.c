#include "vmm/kvm/prefetch.h"

#include <sys/mman.h>

#include "base/io.h"

/* From Linux 6.11. Without it the first touch still exits, but finds the page there. */
#ifndef KVM_PRE_FAULT_MEMORY
struct kvm_pre_fault_memory {
	uint64_t gpa, size, flags, padding[5];
};
#define KVM_PRE_FAULT_MEMORY _IOWR(KVMIO, 0xd5, struct kvm_pre_fault_memory)
#endif

/* KVM maps a page for writing if the process has it so. */
static void map_run(const struct board *board, struct extent run, enum page_use use)
{
	struct kvm_pre_fault_memory range = { run.start, run.size };

	madvise(memory_at(&board->memory, run.start, run.size), run.size,
		use == PAGE_WRITTEN ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
	ioctl(board->vcpu_fds[0], KVM_PRE_FAULT_MEMORY, &range);
}

static void map_extent(const struct board *board, uint64_t start, const char *uses, size_t count)
{
	size_t page = (size_t)getpagesize();

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && uses[end] == uses[first])
			end++;
		if (uses[first] != PAGE_UNUSED)
			map_run(board,
				(struct extent){ start + first * page, (end - first) * page },
				(enum page_use)uses[first]);
	}
}

void prefetch(const struct board *board, const struct snapshot *snapshot, int working_set_fd)
{
	size_t page = (size_t)getpagesize(), done = 0;
	AUTO_CLOSE int fd = working_set_fd;
	AUTO_BUFFER struct buffer uses = {};

	if (fd < 0 || !read_to_end(fd, snapshot->data_size / page, &uses))
		return;
	FOR_EACH_OF(const struct extent, extent, (const struct extent *)snapshot->mapped.data,
		    snapshot->mapped.size / sizeof(struct extent)) {
		size_t count = MIN(extent->size / page, uses.size - done);

		map_extent(board, extent->start, uses.data + done, count);
		done += count;
	}
}
