/* Reading one secret's source: a variable, a file, or a command that runs beside the supervisor. */
#pragma once

#include "base/loop.h"
#include "policy/policy.h"

/* All zeros is idle. */
struct fetch {
	pid_t pid; /* of a command that is running, or 0 */
	int pid_fd, output_fd;
	int64_t deadline;
	struct buffer content;
	char *failure;
};

/* Says whether it is done already. Then either `content` or `failure` is set. */
bool fetch_start(struct fetch *fetch, const struct secret *secret, const struct strings *writable);

void fetch_watch(const struct fetch *fetch, struct loop *loop);
/* Says whether it has become done. */
bool fetch_turn(struct fetch *fetch, const struct loop *loop);

/* Kills the command if it is running, and makes the fetch idle. */
void fetch_reset(struct fetch *fetch);
