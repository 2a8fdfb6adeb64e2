#include "cli/follow.h"

#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "protocol/task/stdio.h"

struct follower {
	const char *name;
	bool detached; /* from the start: only that is waited for */
	bool is_visit; /* it did not start the task, and so does not take it along when it goes */
	struct client_task task;
	struct stdio stdio;
	struct task_outcome outcome;
	bool has_exited; /* `outcome` holds once the outputs have ended */
	bool has_ended;
};

static void print_notice(void *context UNUSED, const char *text)
{
	say("%s", text);
}

const struct client_listener follow_notices = { print_notice };

static void end(struct follower *follower, enum ending ending)
{
	follower->outcome.ending = ending;
	follower->has_ended = true;
}

static void take_start(struct follower *follower)
{
	if (!follower->detached) {
		stdio_start(&follower->stdio, follower->task.streams, true);
	} else if (*follower->outcome.notice) {
		follower->outcome.status = EXIT_NOT_FOUND;
		end(follower, ENDING_EXITED);
	} else {
		end(follower, ENDING_DETACHED);
	}
}

/* If the VM is lost, the output that has come is still delivered. */
static void take_reply(struct follower *follower)
{
	struct control_reply reply;

	if (!connection_receive(follower->task.control_fd, &reply)) {
		close_fd(&follower->task.control_fd);
		if (!follower->has_exited)
			follower->outcome.ending = ENDING_STOPPED;
		follower->has_exited = true;
	} else if (reply.kind == REPLY_NOTICE) {
		say("%s", reply.text);
	} else {
		follower->outcome = reply.outcome;
		follower->has_exited = reply.kind != REPLY_STARTED;
		follower->has_ended = reply.kind == REPLY_ENDED;
		if (reply.kind == REPLY_STARTED)
			take_start(follower);
	}
}

static void take_signal(struct follower *follower, int number)
{
	if (!follower->stdio.started || follower->has_exited) {
		follower->outcome.stop_signal = number;
		end(follower, ENDING_SIGNALLED);
	} else if (number == SIGHUP ||
		   (follower->is_visit && number != SIGUSR1 && number != SIGUSR2)) {
		end(follower, ENDING_DETACHED);
	} else {
		client_signal(&follower->task, number);
	}
}

static void turn(struct follower *follower)
{
	struct stdio *stdio = &follower->stdio;
	struct loop loop = {};

	stdio_watch(stdio, &loop);
	loop_watch(&loop, follower->task.control_fd);
	loop_wait(&loop);
	if (loop_is_ready(&loop, follower->task.control_fd))
		take_reply(follower);

	struct stdio_events events = stdio_turn(stdio, &loop);

	if (follower->has_ended || (follower->has_exited && stdio->outputs_open == 0) ||
	    stdio->error) {
		follower->has_ended = true;
		return;
	}
	if (events.resized)
		client_resize(&follower->task, stdio_window(stdio));
	/* Its outputs outlast these streams, so it would not notice by itself. */
	if (events.output_broken && !follower->has_exited)
		take_signal(follower, SIGPIPE);
	if (events.signal)
		take_signal(follower, events.signal);
	if (events.detached)
		end(follower, ENDING_DETACHED);
}

static int explain(const struct follower *follower)
{
	enum ending ending = follower->outcome.ending;
	const char *name = follower->name;

	if (follower->stdio.error || ending <= ENDING_TIMED_OUT)
		return stdio_explain(&follower->stdio, &follower->outcome);
	if (follower->detached && ending == ENDING_DETACHED)
		printf("%u\n", follower->task.id);
	else if (ending == ENDING_DETACHED && follower->task.id == 0)
		say("detached; to come back: hutch attach %s", name);
	else if (ending == ENDING_DETACHED)
		say("detached; to come back: hutch attach %s %u", name, follower->task.id);
	else if (ending == ENDING_NO_BOOT)
		say("the guest of %s does not answer; try 'hutch stop %s'", name, name);
	else
		say("lost the task: %s has stopped, or the task was attached elsewhere", name);
	return ending == ENDING_DETACHED ? EXIT_SUCCESS : EXIT_HUTCH;
}

struct followed follow_task(const char *name, struct control_request *request)
{
	/* Never freed: the threads of its streams may outlive this call. */
	struct follower *follower = xalloc(sizeof(*follower));
	struct control_header *header = &request->header;
	struct stdio *stdio = &follower->stdio;

	follower->name = name;
	follower->detached = header->detached;
	follower->is_visit = request->command.count == 0;
	stdio_block_signals();
	stdio_open(stdio, !header->detached);
	header->window = stdio_window(stdio);
	header->terminals = header->detached ? TERMINAL_ALL : stdio->terminal.descriptors;
	insist(request->command.count > 0
		       ? client_exec(name, request, &follower->task)
		       : client_attach(name, header->task, header->window, &follower->task));
	if (!follower->task.has_terminal)
		stdio->terminal.descriptors = 0;
	while (!follower->has_ended)
		turn(follower);
	close_fd(&follower->task.control_fd);
	stdio_close(stdio);
	stdio_unblock_signals(stdio, &follower->outcome);
	return (struct followed){ follower->task.id, follower->outcome.ending, explain(follower),
				  *follower->outcome.notice };
}
