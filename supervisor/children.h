/* Listening to a VM's processes, and ending them. Nothing that they say is trusted. */
#pragma once

#include "supervisor/dispatch.h"
#include "supervisor/launch.h"

struct watched_child {
	const struct child_role *role; /* NULL if this VM has no such child */
	struct child child;
	struct channel reports;
	uint64_t permitted; /* the role's reports, and fewer at the end */
	enum child_ending ending;
	struct buffer output; /* its last lines */
	bool ended;
	int status; /* from waitpid */
};

struct children {
	struct watched_child items[CHILD_LASTING_COUNT];
	int console_fd;
	struct buffer console; /* the guest's last lines */
	struct dispatch *dispatch;
};

void children_init(struct children *children, const struct launch *launch,
		   struct dispatch *dispatch);

void children_add(struct children *children, enum child_kind kind, struct child child);

/* The channel to the child of that kind, or NULL if there is none. */
struct channel *children_find(struct children *children, enum child_kind kind);

void children_watch(const struct children *children, struct loop *loop);
void children_turn(struct children *children, const struct loop *loop);

/* Reaps, and says whether any has ended. */
bool children_any_ended(struct children *children);

/*
 * Kills them, but gives the gateway and the review some time to finish, and reads all that they
 * left.
 */
void children_end(struct children *children);

/* After children_end: repeats what they printed. */
void children_print_output(const struct children *children);

/* After children_end: says which failed by itself, if any did. */
bool children_print_failure(const struct children *children);

/* After children_end: shows the end of the guest's console, leaving out the kernel's stack dump. */
void children_print_console(const struct children *children);
