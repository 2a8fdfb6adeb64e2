/*
 * One call of a tool. A process of its own follows a task in the VM, with the guest's hutch-mcp
 * for a command and the call's arguments for input. So the host opens no path that a model gives,
 * and a call that fails or hangs leaves the server as it was.
 */
#pragma once

#include "base/loop.h"
#include "cli/mcp/tools.h"
#include "cli/mcp/vm.h"

/* All zeros is a free place. */
struct call {
	json_t *id;
	const struct tool *tool;
	pid_t pid;
	int fds[2]; /* the tool's output and hutch's own lines, or -1 */
	struct output outputs[2];
	int64_t next_signal; /* once it is cancelled; otherwise 0 */
	bool is_stateless;   /* for the server: as in its struct request */
};

/* The arguments have been checked. False, with errno, if there is no process to be had. */
bool call_start(struct call *call, json_t *id, const struct tool *tool, const json_t *arguments,
		const struct mcp_vm *vm);

/* It ends within seconds, whatever the guest does. */
void call_cancel(struct call *call);

void call_watch(const struct call *call, struct loop *loop);

/* Says whether it has ended. */
bool call_turn(struct call *call, const struct loop *loop);

/* After its end: appends its result to `text`, frees the place, and says whether it succeeded. */
bool call_finish(struct call *call, struct buffer *text);
