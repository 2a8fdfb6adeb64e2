#include "protocol/presence.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/path.h"
#include "protocol/folders.h"
#include "protocol/vms.h"

static char *state_path(const char *name)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/supervisors/%s", state, name);
}

/* That of a long-lived VM outlasts the state folder, as the VM does. */
static char *presence_path(const char *name)
{
	return vms_exists(name) ? vms_path(name, "supervisor") : state_path(name);
}

/* It gets its name once it is whole and locked. */
int presence_begin(const char *name, const json_t *status)
{
	AUTO_FREE char *path = presence_path(name), *folder = path_folder(path);
	AUTO_FREE char *hidden = xformat("%s/.%s", folder, name);
	AUTO_CLOSE int fd = make_folders(folder, 0700)
				    ? open(hidden, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
				    : -1;
	AUTO_FREE char *text = json_dumps(status, JSON_COMPACT);

	if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0 ||
	    !write_all(fd, text, strlen(text)) || rename(hidden, path) < 0)
		return -1;
	return take_fd(&fd);
}

void presence_end(const char *name, int *lock)
{
	AUTO_FREE char *path = presence_path(name);

	unlink(path);
	close_fd(lock);
}

json_t *presence_read(const char *name)
{
	AUTO_FREE char *path = presence_path(name);
	AUTO_CLOSE int fd = strchr(name, '/') ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };
	AUTO_BUFFER struct buffer text = {};

	if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return NULL;
	read_to_end(fd, MIB, &text);

	json_t *status = json_loads(text.data ?: "", 0, NULL) ?: json_object();

	/* It is not above 0 for a process of another PID namespace or another machine. */
	json_object_set_new(status, "pid", json_integer(MAX(lock.l_pid, 0)));
	return status;
}

void presence_list(struct strings *names)
{
	AUTO_FREE char *folder = state_path("");
	AUTO_STRINGS struct strings all = {};

	disk_list(folder, &all);
	for (size_t i = 0; i < all.count; i++) {
		AUTO_JSON *status = presence_read(all.items[i]);
		AUTO_FREE char *path = state_path(all.items[i]);

		if (status)
			strings_add_once(names, all.items[i]);
		else if (isdigit((unsigned char)*all.items[i]))
			unlink(path);
	}
}
