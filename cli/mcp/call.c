#include "cli/mcp/call.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/follow.h"
#include "cli/mcp/refusals.h"
#include "client/vm.h"

enum {
	/* A task may take its time over one SIGTERM, but not over two. */
	SIGNAL_INTERVAL_MS = 250
};

static uint64_t choose_timeout_ms(const json_t *arguments, const json_t *status)
{
	uint64_t seconds = (uint64_t)json_number_value(json_object_get(arguments, "timeout"));
	uint64_t limit = (uint64_t)json_integer_value(json_object_get(status, "timeout_ms"));

	return MIN((seconds ?: TOOL_DEFAULT_SECONDS) * 1000, limit ?: UINT64_MAX);
}

static int run_tool(const struct tool *tool, const json_t *arguments, const struct mcp_vm *vm)
{
	AUTO_JSON *before = mcp_vm_reach(vm);
	AUTO_CONTROL_REQUEST request = {};
	FILE *log = refusals_open(before);

	strings_add_format(&request.options, "timeout=%" PRIu64 "ms",
			   choose_timeout_ms(arguments, before));
	strings_add(&request.command, GUEST_TOOLS "/" GUEST_MCP_COMMAND);
	strings_add(&request.command, tool->name);
	/* The guest ignores it. It is there for the audit log and 'hutch ls'. */
	strings_add_format(&request.command, "%.128s",
			   json_get_text(arguments, tool->parameters->name));

	int status = follow_task(vm->name, &request).status;

	if (status == EXIT_HUTCH)
		mcp_vm_confirm(vm);
	/* By the time that it answers, the supervisor has logged what its children reported. */
	json_decref(client_status(vm->name));
	refusals_tell(log);
	fclose(log);
	return status;
}

/*
 * It keeps nothing of the server's but the VM's pipe. In a session of its own it gets no SIGHUP,
 * which would detach the task.
 */
NORETURN static void become_call(const struct tool *tool, const json_t *arguments, struct mcp_vm vm,
				 pid_t server, const int outputs[2])
{
	AUTO_FREE char *input = json_dumps(arguments, JSON_COMPACT);
	sigset_t none;

	sigemptyset(&none);
	if (dup2(outputs[0], STDOUT_FILENO) < 0 || dup2(outputs[1], STDERR_FILENO) < 0 ||
	    dup2(make_sealed_file("arguments", input, strlen(input)), STDIN_FILENO) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != server || setsid() < 0)
		die("cannot prepare the call: %m");
	if (vm.messages_fd >= 0)
		vm.messages_fd = dup2(vm.messages_fd, CHILD_REPORT_FD);
	close_range(CHILD_REPORT_FD + 1, ~0U, 0);
	signal(SIGTERM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	_exit(run_tool(tool, arguments, &vm));
}

bool call_start(struct call *call, json_t *id, const struct tool *tool, const json_t *arguments,
		const struct mcp_vm *vm)
{
	pid_t server = getpid();
	int output[2], errors[2];

	make_pipe(output);
	make_pipe(errors);

	AUTO_CLOSE int output_fd = output[0], errors_fd = errors[0];
	AUTO_CLOSE int their_output = output[1], their_errors = errors[1];
	pid_t pid = fork();

	if (pid == 0)
		become_call(tool, arguments, *vm, server, (int[]){ their_output, their_errors });
	if (pid > 0)
		*call = (struct call){
			json_incref(id), tool, pid, { take_fd(&output_fd), take_fd(&errors_fd) }
		};
	return pid > 0;
}

void call_cancel(struct call *call)
{
	kill(call->pid, SIGTERM);
	call->next_signal = now_ms() + SIGNAL_INTERVAL_MS;
}

void call_watch(const struct call *call, struct loop *loop)
{
	FOR_EACH(fd, call->fds)
		loop_watch(loop, *fd);
	loop_wake_at(loop, call->next_signal);
}

bool call_turn(struct call *call, const struct loop *loop)
{
	char data[64 * KIB];

	if (call->next_signal && now_ms() >= call->next_signal)
		call_cancel(call);
	for (size_t i = 0; i < ARRAY_SIZE(call->fds); i++) {
		if (!loop_is_ready(loop, call->fds[i]))
			continue;

		ssize_t got = read(call->fds[i], data, sizeof(data));

		if (got > 0)
			output_add(&call->outputs[i], data, (size_t)got);
		else
			close_fd(&call->fds[i]);
	}
	return call->fds[0] < 0 && call->fds[1] < 0;
}

bool call_finish(struct call *call, struct buffer *text)
{
	int raw, status = waitpid(call->pid, &raw, 0) == call->pid && WIFEXITED(raw)
				  ? WEXITSTATUS(raw)
				  : EXIT_HUTCH;

	FOR_EACH(output, call->outputs) {
		output_render(output, text);
		buffer_free(&output->kept);
	}
	/* The other tools say why they failed. */
	if (text->size == 0 || (status != 0 && equal(call->tool->name, "run")))
		output_note(text, "exit status %d", status);
	json_decref(call->id);
	*call = (struct call){};
	return status == 0;
}
