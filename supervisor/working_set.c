#include "supervisor/working_set.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "vmm/machine.h"

#define PAGE_PRESENT BIT(63)
#define PAGE_OF_FILE BIT(61)

static bool add_mapping(int page_map, uint64_t start, uint64_t end, struct buffer *uses)
{
	size_t page = (size_t)getpagesize(), count = (end - start) / page;
	AUTO_FREE uint64_t *entries = xresize(NULL, count, sizeof(*entries));

	if (lseek(page_map, (off_t)(start / page * sizeof(*entries)), SEEK_SET) < 0 ||
	    !read_all(page_map, entries, count * sizeof(*entries)))
		return false;
	FOR_EACH_OF(const uint64_t, entry, entries, count) {
		char use = (char)(!(*entry & PAGE_PRESENT) ? PAGE_UNUSED
				  : *entry & PAGE_OF_FILE  ? PAGE_READ
							   : PAGE_WRITTEN);

		buffer_append(uses, &use, 1);
	}
	return true;
}

/* A line of the list starts with "START-END MODE OFFSET", and ends with the file's path. */
bool working_set_read(pid_t vm, const char *snapshot, struct buffer *uses)
{
	AUTO_FREE char *list_path = xformat("/proc/%d/maps", vm);
	AUTO_FREE char *map_path = xformat("/proc/%d/pagemap", vm);
	AUTO_CLOSE int page_map = open(map_path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer list = {};
	AUTO_STRINGS struct strings lines = {};

	if (!read_file(list_path, MIB, &list))
		return false;
	strings_add_split(&lines, list.data, "\n");
	/* The guest's regions may lie in any order, so each pass takes the next part of the file.
	 */
	for (size_t before = SIZE_MAX; before != uses->size;) {
		before = uses->size;
		for (size_t i = 0; i < lines.count; i++) {
			char *rest = lines.items[i];
			uint64_t start = strtoull(rest, &rest, 16);
			uint64_t end = strtoull(rest + 1, &rest, 16);
			uint64_t offset = strtoull(rest + strlen(" rw-p "), NULL, 16);

			if (ends_with(rest, path_last_name(snapshot)) &&
			    offset == uses->size * (size_t)getpagesize() &&
			    !add_mapping(page_map, start, end, uses))
				return false;
		}
	}
	return uses->size > 0;
}
