/*
 * The host's end of 'hutch cp', in a jail and behind the same guard as the file server. The writer
 * stores a tree that the guest sends, and the reader sends one. Each reports what it leaves out as
 * REPORT_WRITE or REPORT_READ, prints what fails, and exits with 0 only if the copy is whole.
 */
#pragma once

#include "policy/sharing.h"
#include "protocol/folders.h"

struct copy_settings {
	struct sharing sharing;
	char path[PATH_MAX]; /* real */
	int stream_fd;
	/* The writer's: the only folder that its jail lets it write, and hutch's own, which it
	 * spares. */
	char writable[PATH_MAX];
	char own_folders[FOLDER_DATA + 1][PATH_MAX];
	bool is_project; /* the share with the target is scanned whole, as a home folder is not */
};

/*
 * These fill in all but the stream, for the real `path`. Where that overlaps the VM's writable
 * shares, the VM's rules hold. Anywhere else the built-in ones do, as in a workspace with no
 * options.
 */
void copy_plan_writer(struct copy_settings *copy, const struct sharing *vm, const char *path);
void copy_plan_reader(struct copy_settings *copy, const struct sharing *vm, const char *path);

/* These run in a child made by spawn_child. */
void writer_main(void) NORETURN;
void reader_main(void) NORETURN;
