/*
 * A new ID for a dockerd that came from a snapshot. It reads the ID only as it starts, and has no
 * way to change it, so the text is replaced in its memory. It is random, and so is nothing else
 * there. dockerd stays stopped from the search to the change.
 */
#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

#define ID_FILE DOCKER_DATA "/engine-id"

enum {
	ID_LENGTH = 36, /* a UUID */
	PIECE = 64 * KIB,
};

static int open_memory(pid_t pid)
{
	AUTO_FREE char *path = xformat("/proc/%d/mem", pid);

	return open(path, O_RDWR | O_CLOEXEC);
}

static void search(int memory, uint64_t start, uint64_t end, const char *id,
		   struct buffer *addresses)
{
	char data[PIECE + ID_LENGTH - 1];

	for (; start < end; start += PIECE) {
		ssize_t size = pread(memory, data, MIN(sizeof(data), end - start), (off_t)start);

		for (const char *at = data;
		     size > 0 && (at = memmem(at, (size_t)(data + size - at), id, ID_LENGTH)); at++)
			buffer_append(addresses, &(uint64_t){ start + (uint64_t)(at - data) },
				      sizeof(uint64_t));
	}
}

bool docker_id_find(pid_t dockerd, struct buffer *addresses)
{
	AUTO_FREE char *path = xformat("/proc/%d/maps", dockerd);
	AUTO_CLOSE int memory = open_memory(dockerd);
	AUTO_BUFFER struct buffer id = {}, list = {};
	AUTO_STRINGS struct strings lines = {};

	if (!read_file(ID_FILE, ID_LENGTH, &id) || id.size != ID_LENGTH ||
	    !read_file(path, MIB, &list))
		return false;
	strings_add_split(&lines, list.data, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *rest = lines.items[i];
		uint64_t start = strtoull(rest, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (after_prefix(rest, " rw-p ") && !strchr(rest, '/'))
			search(memory, start, end, id.data, addresses);
	}
	return addresses->size > 0;
}

void docker_id_renew(pid_t dockerd, const struct buffer *addresses)
{
	AUTO_CLOSE int memory = open_memory(dockerd);
	AUTO_BUFFER struct buffer id = {};

	if (!read_file("/proc/sys/kernel/random/uuid", KIB, &id) ||
	    !write_file(ID_FILE, id.data, ID_LENGTH, 0600))
		die("cannot write " ID_FILE ": %m");
	FOR_EACH_OF(const uint64_t, address, (const uint64_t *)addresses->data,
		    addresses->size / sizeof(uint64_t))
		if (pwrite(memory, id.data, ID_LENGTH, (off_t)*address) != ID_LENGTH)
			die("cannot give dockerd its ID: %m");
}
