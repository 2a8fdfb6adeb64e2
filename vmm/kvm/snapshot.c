#include "vmm/kvm/snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/digest.h"
#include "base/io.h"
#include "base/log.h"

#define PAGE_PRESENT BIT(63)
#define PAGE_SWAPPED BIT(62)

enum {
	STATE_LIMIT = 16 * MIB,
	PIECE = 2 * MIB, /* of memory, so that the rest can have huge pages */
};

struct trailer {
	uint64_t size;
	uint64_t checksum;
};

static void require(bool sound)
{
	if (!sound)
		die("the snapshot is damaged");
}

int snapshot_open_page_map(void)
{
	return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

void snapshot_open(struct snapshot *snapshot, int fd, bool saving)
{
	struct trailer trailer;

	*snapshot = (struct snapshot){ fd, saving };
	if (saving)
		return;

	off_t end = lseek(fd, -(off_t)sizeof(trailer), SEEK_END);

	require(end >= 0 && read_all(fd, &trailer, sizeof(trailer)) && trailer.size <= STATE_LIMIT);
	require(trailer.size <= (uint64_t)end);
	snapshot->data_size = (uint64_t)end - trailer.size;
	snapshot->state = (struct buffer){ xalloc(trailer.size + 1), trailer.size, trailer.size };
	require(pread(fd, snapshot->state.data, trailer.size, end - (off_t)trailer.size) ==
			(ssize_t)trailer.size &&
		digest_quick(snapshot->state.data, snapshot->state.size) == trailer.checksum);
}

void snapshot_transfer(struct snapshot *snapshot, void *data, size_t size)
{
	if (snapshot->saving) {
		buffer_append(&snapshot->state, data, size);
		return;
	}
	require(size <= snapshot->state.size - snapshot->taken);
	memcpy(data, snapshot->state.data + snapshot->taken, size);
	snapshot->taken += size;
}

/*
 * What was never touched is not read. That would be slow, and would map the huge page of zeros,
 * which up to Linux 6.12 the guest's first write splits into small ones.
 */
static bool is_blank(struct snapshot *snapshot, const uint8_t *piece, size_t size)
{
	uint64_t pages[PIECE / (4 * KIB)], flags = 0;
	size_t page_size = (size_t)getpagesize(), count = size / page_size;

	snapshot->failed |= pread(snapshot->page_map_fd, pages, count * sizeof(*pages),
				  (off_t)((uintptr_t)piece / page_size * sizeof(*pages))) !=
			    (ssize_t)(count * sizeof(*pages));
	for (size_t i = 0; i < count && !snapshot->failed; i++)
		flags |= pages[i];
	return !(flags & (PAGE_PRESENT | PAGE_SWAPPED)) ||
	       (piece[0] == 0 && memcmp(piece, piece + 1, size - 1) == 0);
}

static void save_region(struct snapshot *snapshot, const struct memory_region *region)
{
	struct extent extent = {};

	for (uint64_t at = 0; at < region->size + PIECE && !snapshot->failed; at += PIECE) {
		size_t size = at < region->size ? MIN(region->size - at, PIECE) : 0;

		if (size > 0 && !is_blank(snapshot, region->host + at, size)) {
			extent.start = extent.size ? extent.start : region->address + at;
			extent.size += size;
			snapshot->failed |= !write_all(snapshot->fd, region->host + at, size);
		} else if (extent.size > 0) {
			SNAPSHOT_TRANSFER(snapshot, extent);
			extent.size = 0;
		}
	}
}

static bool take_extent(struct snapshot *snapshot, struct extent *extent)
{
	SNAPSHOT_TRANSFER(snapshot, *extent);
	return extent->size > 0;
}

void snapshot_transfer_memory(struct snapshot *snapshot, const struct guest_memory *memory)
{
	struct extent extent = {};

	for (size_t i = 0; snapshot->saving && i < memory->count; i++)
		save_region(snapshot, &memory->regions[i]);
	for (; take_extent(snapshot, &extent); snapshot->offset += extent.size) {
		void *place = memory_at(memory, extent.start, extent.size);

		require(place && extent.size <= snapshot->data_size - snapshot->offset &&
			mmap(place, extent.size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, snapshot->fd,
			     (off_t)snapshot->offset) != MAP_FAILED);
		madvise(place, extent.size, MADV_DONTDUMP);
		buffer_append(&snapshot->mapped, &extent, sizeof(extent));
	}
}

/* To where `to` stands. */
static bool copy(int to, int from, uint64_t start, uint64_t size)
{
	for (off_t offset = (off_t)start; (uint64_t)offset < start + size;)
		if (sendfile(to, from, &offset, start + size - (uint64_t)offset) <= 0)
			return false;
	return true;
}

static void save_disk(struct snapshot *snapshot, int disk_fd)
{
	for (off_t start, end = 0; (start = lseek(disk_fd, end, SEEK_DATA)) >= 0;) {
		end = lseek(disk_fd, start, SEEK_HOLE);

		struct extent extent = { (uint64_t)start, (uint64_t)(end - start) };

		/* A file system that does not tell its holes would have it all copied. */
		if (end <= start || extent.size > STATE_LIMIT ||
		    !copy(snapshot->fd, disk_fd, extent.start, extent.size)) {
			snapshot->failed = true;
			return;
		}
		SNAPSHOT_TRANSFER(snapshot, extent);
	}
	snapshot->failed |= errno != ENXIO;
}

void snapshot_transfer_disk(struct snapshot *snapshot, int disk_fd)
{
	uint64_t size = (uint64_t)MAX(lseek(disk_fd, 0, SEEK_END), 0);
	struct extent extent = {};

	if (snapshot->saving && !snapshot->failed)
		save_disk(snapshot, disk_fd);
	for (; take_extent(snapshot, &extent); snapshot->offset += extent.size)
		require(extent.start <= size && extent.size <= size - extent.start &&
			lseek(disk_fd, (off_t)extent.start, SEEK_SET) >= 0 &&
			copy(disk_fd, snapshot->fd, snapshot->offset, extent.size));
}

void snapshot_close(struct snapshot *snapshot)
{
	const struct trailer trailer = {
		snapshot->state.size,
		snapshot->saving ? digest_quick(snapshot->state.data, snapshot->state.size) : 0
	};

	if (!snapshot->saving)
		require(snapshot->taken == snapshot->state.size);
	else if ((snapshot->failed ||
		  !write_all(snapshot->fd, snapshot->state.data, trailer.size) ||
		  !write_all(snapshot->fd, &trailer, sizeof(trailer))) &&
		 ftruncate(snapshot->fd, 0) < 0)
		die("cannot discard a snapshot that is not whole: %m");
	buffer_free(&snapshot->state);
	buffer_free(&snapshot->mapped);
	close_fd(&snapshot->fd);
}
