#include "workspace/attempt/applied.h"

#include "base/io.h"
#include "base/log.h"

void applied_read(int fd, struct path_table *table)
{
	AUTO_BUFFER struct buffer entries = {};
	size_t at = 0;

	if (!read_to_end(fd, GIB, &entries))
		die("cannot read what has been applied before: %m");
	while (entries.size - at > sizeof(struct applied)) {
		const char *path = entries.data + at + sizeof(struct applied);
		size_t next = at + sizeof(struct applied) + strlen(path) + 1;

		if (next > entries.size)
			break;
		memcpy(path_table_find(table, path)
			       ?: path_table_add(table, path, sizeof(struct applied)),
		       entries.data + at, sizeof(struct applied));
		at = next;
	}
	/* A crash may have left a part of an entry. */
	if (ftruncate(fd, (off_t)at) < 0 || lseek(fd, 0, SEEK_END) < 0)
		die("cannot write down what is applied: %m");
}

void applied_add(int fd, const char *path, const struct applied *applied)
{
	AUTO_BUFFER struct buffer entry = {};

	buffer_append(&entry, applied, sizeof(*applied));
	buffer_append(&entry, path, strlen(path) + 1);
	write_all(fd, entry.data, entry.size);
}
