/*
 * Starting a child: this same program, executed afresh in new namespaces, with an empty
 * environment and no descriptor but those it is given. It is PID 1 there, has every capability
 * there until it calls jail_lock, and is killed when its parent ends.
 */
#pragma once

#include "base/alloc.h"

/* A child finds these open. Its standard output and error go to the supervisor, not a terminal. */
enum {
	CHILD_SETTINGS_FD = 0,
	CHILD_REPORT_FD = 3,
};

struct spawn {
	const char *name; /* becomes argv[0], which selects the child's main function */
	bool host_network;
	/* Root only: an owner to map besides itself, or 0. */
	uid_t other_uid;
	gid_t other_gid;
	const void *settings;
	size_t settings_size;
	int fds[32]; /* these keep their numbers, which the settings name */
	size_t fd_count;
};

struct child {
	const char *name;
	pid_t pid;
	int output_fd; /* what it prints */
	int report_fd; /* what it sends with report_send */
};

/* Call first: keeps the descriptors up to CHILD_REPORT_FD from being given to anything else. */
void spawn_reserve_fds(void);

/* Hands `fd` over to the child and returns its number there. Spawning closes it here. */
int spawn_give(struct spawn *spawn, int fd);

/* False, with errno, if it cannot be had. Call it on the main thread: a child dies with its thread.
 */
bool spawn_try(struct spawn *spawn, struct child *child);

/* The same, but dies with the fix. */
struct child spawn_child(struct spawn *spawn);

/* Runs a child that has no reports to make. Collects what it prints; true if it exits with 0. */
bool spawn_to_end(struct spawn *spawn, struct buffer *output);

/* In the child: its settings, which the caller frees. They have exactly this size, or at least. */
void *spawn_read_settings(size_t size);
void *spawn_read_longer_settings(size_t size);

/* Dies with the ways in which distributions turn user namespaces off. */
void spawn_die_without_namespaces(const char *what) NORETURN;
