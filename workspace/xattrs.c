#include "workspace/xattrs.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <strings.h>
#include <sys/xattr.h>

#include "base/io.h"

/* After the namespace, in any case. */
static const char *const steering_prefixes[] = {
	/* What a file is, whose it is or where it leads, for a file system or a container. */
	"overlay.", "fuseoverlayfs.", "containers.", "rootlesscontainers", "ostreemeta", "rsync.",
	"virtfs.", "virtiofs.", "mergerfs.", "glusterfs.", "validatefs.",
	/* The same for Windows and macOS, and their servers. */
	"$", "DosAttrib", "DosStream.", "NTACL", "SAMBA_PAI", "SmbReparse", "cifs.", "smb3.",
	"com.apple.", "org.netatalk.",
	/* How a program runs. */
	"pax.",
	/* Whether a file is synced or backed up. */
	"com.dropbox.", "xdg.robots."
};

bool xattr_steers_host(const char *name)
{
	const char *rest = after_prefix(name, XATTR_NAMESPACE);

	FOR_EACH(prefix, steering_prefixes)
		if (!rest || strncasecmp(rest, *prefix, strlen(*prefix)) == 0)
			return true;
	return false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool list_names(int fd, struct strings *names)
{
	ssize_t size = flistxattr(fd, NULL, 0);

	if (size <= 0)
		return size == 0 || errno == ENOTSUP;

	AUTO_FREE char *list = xalloc(XATTR_LIST_MAX + 1);

	size = flistxattr(fd, list, XATTR_LIST_MAX);
	for (const char *name = list; name - list < size; name += strlen(name) + 1)
		if (!xattr_steers_host(name))
			strings_add(names, name);
	if (names->count > 0)
		qsort(names->items, names->count, sizeof(*names->items), compare_names);
	return size >= 0;
}

bool xattrs_read(int fd, struct buffer *set)
{
	AUTO_STRINGS struct strings names = {};

	if (!list_names(fd, &names))
		return false;

	AUTO_FREE char *value = names.count > 0 ? xalloc(XATTR_SIZE_MAX) : NULL;

	for (size_t i = 0; i < names.count && set->size <= XATTRS_SIZE_LIMIT; i++) {
		ssize_t size = fgetxattr(fd, names.items[i], value, XATTR_SIZE_MAX);

		if (size < 0)
			return false;
		buffer_append(set, names.items[i], strlen(names.items[i]) + 1);
		buffer_append(set, &(uint32_t){ (uint32_t)size }, sizeof(uint32_t));
		buffer_append(set, value, (size_t)size);
	}
	errno = E2BIG;
	return set->size <= XATTRS_SIZE_LIMIT;
}

bool xattrs_read_at(int folder, const char *path, struct buffer *set)
{
	AUTO_CLOSE int fd =
		open_beneath(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	return fd >= 0 && xattrs_read(fd, set);
}

/* The old ones go first, since some file systems have little room. */
bool xattrs_write(int fd, const struct buffer *set)
{
	AUTO_STRINGS struct strings old = {};

	if (!list_names(fd, &old))
		return false;
	for (size_t i = 0; i < old.count; i++)
		if (fremovexattr(fd, old.items[i]) < 0)
			return false;
	for (size_t at = 0; at < set->size;) {
		const char *name = set->data + at;
		uint32_t size = 0;

		at += strlen(name) + 1 + sizeof(size);
		if (at <= set->size)
			memcpy(&size, set->data + at - sizeof(size), sizeof(size));
		errno = EINVAL;
		if (at + size > set->size || xattr_steers_host(name) ||
		    fsetxattr(fd, name, set->data + at, size, 0) < 0)
			return false;
		at += size;
	}
	return true;
}

bool xattrs_equal(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

/* FNV-1a. */
uint64_t xattrs_digest(const struct buffer *set)
{
	uint64_t digest = 0xcbf29ce484222325;

	for (size_t i = 0; i < set->size; i++)
		digest = (digest ^ (uint8_t)set->data[i]) * 0x100000001b3;
	return digest;
}
