/* Listening to a VM's processes, and ending them. Nothing that they say is trusted. */
#pragma once

#include <poll.h>

#include "cli/findings.h"
#include "cli/launch.h"

enum {
	CHILDREN_POLL_COUNT = 2 * CHILD_LIMIT + 1
};

struct watched_child {
	struct child child;
	struct channel reports;
	struct buffer output; /* its last lines */
	bool ended;
	int status; /* from waitpid */
};

struct children {
	struct watched_child items[CHILD_LIMIT];
	size_t count;
	int console_fd;
	struct buffer console; /* the guest's last lines */
	struct findings findings;
	struct buffer edits; /* the host's, as paths with NULs, until the supervisor takes them */
};

void children_init(struct children *children, const struct launch *launch);

void children_fill_polls(const struct children *children, struct pollfd polls[CHILDREN_POLL_COUNT]);
void children_read(struct children *children, const struct pollfd polls[CHILDREN_POLL_COUNT]);

/* Reaps, and says whether any has ended. */
bool children_any_ended(struct children *children);

/* Kills the rest but for the review, which gets some time to finish, and reads all that they left.
 */
void children_end(struct children *children);

/* After children_end: repeats what they printed. */
void children_print_output(const struct children *children);

/* After children_end: says which failed by itself, if any did. */
bool children_print_failure(const struct children *children);

/* After children_end: shows the end of the guest's console, leaving out the kernel's stack dump. */
void children_print_console(const struct children *children);
