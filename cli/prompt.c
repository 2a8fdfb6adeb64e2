#include "cli/prompt.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/folders.h"
#include "base/io.h"
#include "base/log.h"
#include "cli/logs.h"

static char *socket_folder(void)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/sockets", state);
}

/* By way of a descriptor, since the folder's own path may be too long for an address. */
static int open_socket(const char *run, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
	AUTO_FREE char *path = socket_folder();
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s", folder, run);
	return attach(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? take_fd(&fd) : -1;
}

void prompt_unlink(const char *run)
{
	AUTO_FREE char *folder = socket_folder(), *path = xformat("%s/%s", folder, run);

	unlink(path);
}

static bool is_running(const char *run)
{
	AUTO_FREE char *path = logs_path(run);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 || logs_is_live(fd);
}

void prompt_list_runs(struct strings *runs)
{
	AUTO_FREE char *folder = socket_folder();
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		/* A run that was killed has left its socket. */
		if (*name != '.' && is_running(name))
			strings_add(runs, name);
		else if (*name != '.')
			prompt_unlink(name);
		free(entries[i]);
	}
}

int prompt_listen(const char *run)
{
	AUTO_FREE char *folder = socket_folder();
	AUTO_STRINGS struct strings others = {};
	int fd = make_folders(folder, 0700) && chmod(folder, 0700) == 0 ? open_socket(run, bind)
									: -1;

	if (fd < 0 || listen(fd, 8) < 0)
		die("cannot listen for 'hutch approve' in %s: %m", folder);
	prompt_list_runs(&others);
	return fd;
}

int prompt_connect(const char *run)
{
	return open_socket(run, connect);
}
