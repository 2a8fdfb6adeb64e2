/*
 * What guest-init does for file locks, because virtio-fs cannot: it tells the file server that a
 * signal has come for a thread that waits, and drops what the guest has cached of a file that has
 * just been locked. It makes one ioctl on the file system's root, over and over. Each call brings
 * back the last answer, with the work done, and returns when there is more.
 */
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

#include "protocol/paths.h"

enum {
	LOCK_WORK_WAITERS = 32
};

struct lock_work {
	struct lock_work_waiter {
		uint64_t request;
		uint32_t thread;	 /* 0 in an unused entry */
		uint32_t is_interrupted; /* set by guest-init */
	} waiters[LOCK_WORK_WAITERS];
	char stale[SHARED_PATH_MAX]; /* a file's path from the root, or empty */
};

#define LOCK_WORK_IOCTL _IOWR('h', 1, struct lock_work)
