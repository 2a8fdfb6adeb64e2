/*
 * Lines that a program reads only from a file in the home folder. The file stays the user's: an
 * image or an earlier task may have put other lines there, and those win. A name that is an
 * absolute path stands for itself.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "guest-init/init.h"

/* Has what the last boot of this disk added to each file, which may no longer hold. */
#define RECORDS "/var/lib/hutch"

static const char *const homes[] = { GUEST_HOME, "/root" };

static bool has_line(const char *text, const char *line, size_t length)
{
	for (const char *at = text; *at; at += strcspn(at, "\n"), at += *at == '\n')
		if (strcspn(at, "\n") == length && strncmp(at, line, length) == 0)
			return true;
	return false;
}

/* A task can make this fail, which must not keep its VM from starting again. */
static void put_file(const char *home, const char *path, const char *content)
{
	AUTO_FREE char *folder = path_folder(path);
	struct stat owner;

	if (stat(home, &owner) == 0 &&
	    system_make_own_folders(folder, owner.st_uid, owner.st_gid) &&
	    write_file(path, content, strlen(content), 0600))
		(void)!chown(path, owner.st_uid, owner.st_gid);
}

static void merge_into(const char *home, const char *name, const char *lines, const char *stale)
{
	AUTO_FREE char *path = path_join(home, name);
	AUTO_BUFFER struct buffer old = {}, new = {};

	if (!read_plain_file(path, MIB, &old) && errno != ENOENT)
		return;
	buffer_append_text(&new, lines);
	for (const char *line = old.data ?: "", *next; *line; line = next) {
		size_t length = strcspn(line, "\n");

		next = line + length + (line[length] == '\n');
		if (!has_line(stale, line, length) && !has_line(lines, line, length))
			buffer_append(&new, line, (size_t)(next - line));
	}
	if (!equal(new.data, old.data ?: ""))
		put_file(home, path, new.data);
}

void user_settings_merge(const char *name, const char *lines)
{
	AUTO_FREE char *record = xformat(RECORDS "/%s", name);
	AUTO_BUFFER struct buffer stale = {};

	read_plain_file(record, MIB, &stale);
	FOR_EACH(home, homes)
		merge_into(*home, name, lines, stale.data ?: "");
	if (!equal(lines, stale.data ?: ""))
		system_put_file(record, lines, strlen(lines));
}

void user_settings_create(const char *name, const char *content)
{
	FOR_EACH(home, homes) {
		AUTO_FREE char *path = path_join(*home, name);

		if (access(path, F_OK) < 0)
			put_file(*home, path, content);
	}
}
