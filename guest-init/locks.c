/* See protocol/locks.h. This is a thread of PID 1, which no process in the guest can kill. */
#include "protocol/locks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/thread.h"
#include "guest-init/init.h"

enum {
	ATTEMPTS = 8
};

/*
 * A thread waits for FUSE interruptibly until a signal comes for it, and from then on in state D.
 * Only then may its request fail with EINTR, which would otherwise reach the program as errno 512.
 */
static bool is_interrupted(int processes, uint32_t thread)
{
	AUTO_FREE char *path = xformat("%u/task/%u/stat", thread, thread);
	AUTO_CLOSE int fd = openat(processes, path, O_RDONLY | O_CLOEXEC);
	char text[64] = "";
	const char *name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;

	return name_end && after_prefix(name_end, ") D");
}

/* The kernel discards the answer about a file's size if another one has overtaken it. */
static bool refresh_size(int fd)
{
	struct statx told, kept;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &told) == 0 &&
	       statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &kept) == 0 &&
	       told.stx_size == kept.stx_size;
}

/* Opening the file drops its pages. */
static void refresh(int root, const char *path)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		AUTO_CLOSE int fd = open_beneath(root, path, O_RDONLY | O_NONBLOCK);

		if (fd >= 0 ? refresh_size(fd) : errno != ESTALE)
			return;
	}
}

static void *serve(void *ready)
{
	/* With descriptors of its own, so that no fork of guest-init inherits a file. */
	close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);

	AUTO_CLOSE int root = open(SHARES, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		       processes = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct lock_work work = {};

	if (root < 0 || processes < 0)
		die("cannot prepare for file locks: %m");
	pthread_barrier_wait(ready);
	while (ioctl(root, LOCK_WORK_IOCTL, &work) == 0 || errno == ENOMEM) {
		if (*work.stale)
			refresh(root, work.stale);
		FOR_EACH(waiter, work.waiters)
			waiter->is_interrupted =
				waiter->thread && is_interrupted(processes, waiter->thread);
	}
	return NULL;
}

void locks_start(void)
{
	pthread_barrier_t ready;
	sigset_t all, before;

	pthread_barrier_init(&ready, NULL, 2);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread_start(serve, &ready);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_barrier_wait(&ready);
	pthread_barrier_destroy(&ready);
}
