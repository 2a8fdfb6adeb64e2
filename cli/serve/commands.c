/* E2B's service for processes. */
#include <signal.h>
#include <sys/socket.h>

#include "base/base64.h"
#include "cli/serve/creation.h"
#include "cli/serve/server.h"
#include "policy/options.h"
#include "protocol/task/terminal.h"

static void fail_for_process(struct call *call)
{
	if (errno == ESRCH)
		call_fail(call, 404, "there is no such process");
	else
		call_fail(call, 429, "cannot follow the process: %m");
}

static bool read_window(const json_t *body, struct winsize *window)
{
	const json_t *size = json_object_get(json_object_get(body, "pty"), "size");

	window->ws_row = (unsigned short)json_integer_value(json_object_get(size, "rows"));
	window->ws_col = (unsigned short)json_integer_value(json_object_get(size, "cols"));
	return json_is_object(json_object_get(body, "pty"));
}

static void stream(struct call *call, int fd)
{
	CLEANUP(link_close) struct link events = { fd };

	if (fd < 0)
		fail_for_process(call);
	else if (call_stream_lines(call, &events, "{\"event\":{\"keepalive\":{}}}"))
		call_end_stream(call);
}

/* The supervisor keeps the deadline, so it holds when the client has gone too. */
static void add_timeout(const struct call *call, struct strings *options)
{
	uint64_t asked = call_timeout_ms(call), most = call->server->policy->timeout_ms;

	if (asked && (!most || asked < most))
		strings_add_format(options, "timeout=%jus", (uintmax_t)(asked + 999) / 1000);
}

static bool read_command(struct call *call, json_t *process, struct control_request *request)
{
	json_t *variables = json_object_get(process, "envs"), *value;
	const char *key;
	size_t i;

	if (!creation_check_variables(call, variables))
		return false;
	strings_add(&request->command, json_get_text(process, "cmd"));
	json_array_foreach(json_object_get(process, "args"), i, value)
		strings_add(&request->command, json_string_value(value) ?: "");
	json_object_foreach(variables, key, value)
		strings_add_format(&request->environment, "%s=%s", key, json_string_value(value));
	if (*json_get_text(process, "cwd"))
		options_add(&request->options, "workdir", json_get_text(process, "cwd"));
	add_timeout(call, &request->options);
	return true;
}

static int launch(struct call *call, const char *name, json_t *body,
		  struct control_request *request)
{
	AUTO_JSON *about = json_pack("{sO* sO*}", "config", json_object_get(body, "process"), "tag",
				     json_object_get(body, "tag"));
	AUTO_FREE char *user = job_find_user(call);
	AUTO_JOB job;

	if (!job_start(&job, call, name, user, request))
		return -1;
	if (!request->header.terminals && json_is_false(json_object_get(body, "stdin")))
		shutdown(job.input.fd, SHUT_WR);
	return processes_adopt(&call->server->processes, name, &job, about);
}

static void start(struct call *call, const char *name, json_t *body)
{
	AUTO_CONTROL_REQUEST request = {};

	sandboxes_add_variables(&call->server->sandboxes, name, &request.environment);
	if (read_window(body, &request.header.window))
		request.header.terminals = TERMINAL_ALL;
	if (!read_command(call, json_object_get(body, "process"), &request))
		return;

	int events = launch(call, name, body, &request);

	if (!call->has_answered)
		stream(call, events);
}

static void connect_again(struct call *call, const char *name, json_t *body)
{
	stream(call,
	       processes_listen(&call->server->processes, name, json_object_get(body, "process")));
}

static void conclude(struct call *call, bool is_done)
{
	if (is_done)
		call_answer(call, 200, json_object());
	else
		fail_for_process(call);
}

static void list(struct call *call, const char *name, json_t *body UNUSED)
{
	call_answer(call, 200,
		    json_pack("{so}", "processes", processes_list(&call->server->processes, name)));
}

static void update(struct call *call, const char *name, json_t *body)
{
	struct winsize window = {};

	conclude(call, !read_window(body, &window) ||
			       processes_resize(&call->server->processes, name,
						json_object_get(body, "process"), window));
}

static void send_signal(struct call *call, const char *name, json_t *body)
{
	const char *word = json_get_text(body, "signal");
	json_int_t number = equal(word, "SIGNAL_SIGKILL") ? SIGKILL
			    : equal(word, "SIGNAL_SIGTERM")
				    ? SIGTERM
				    : json_integer_value(json_object_get(body, "signal"));

	if (number <= 0 || number >= NSIG)
		call_fail(call, 400, "that is no signal");
	else
		conclude(call, processes_signal(&call->server->processes, name,
						json_object_get(body, "process"), (int)number));
}

static struct link open_input(struct call *call, const char *name, const json_t *body)
{
	return (struct link){ processes_open_input(&call->server->processes, name,
						   json_object_get(body, "process")) };
}

static void send_input(struct call *call, const char *name, json_t *body)
{
	const json_t *given = json_object_get(body, "input");
	const char *text = json_get_text(given, json_object_get(given, "pty") ? "pty" : "stdin");
	AUTO_BUFFER struct buffer data = {};
	CLEANUP(link_close) struct link input = open_input(call, name, body);

	if (input.fd >= 0 && !base64_decode(text, &data))
		call_fail(call, 400, "the input is not in base64");
	else if (input.fd >= 0 && data.size > 0 && !link_write(&input, data.data, data.size))
		call_fail(call, 400, "the process takes no input; start it with stdin");
	else
		conclude(call, input.fd >= 0);
}

static void close_input(struct call *call, const char *name, json_t *body)
{
	CLEANUP(link_close) struct link input = open_input(call, name, body);

	if (input.fd >= 0)
		shutdown(input.fd, SHUT_WR);
	conclude(call, input.fd >= 0);
}

static const struct {
	const char *name;
	enum call_style style;
	void (*answer)(struct call *call, const char *name, json_t *body);
} methods[] = {
	{ "Start", CALL_STREAM, start },
	{ "Connect", CALL_STREAM, connect_again },
	{ "List", CALL_UNARY, list },
	{ "Update", CALL_UNARY, update },
	{ "SendSignal", CALL_UNARY, send_signal },
	{ "SendInput", CALL_UNARY, send_input },
	{ "CloseStdin", CALL_UNARY, close_input },
};

void commands_answer(struct call *call, const char *name, const char *method)
{
	FOR_EACH(known, methods) {
		if (!equal(known->name, method) || known->style != call->style)
			continue;

		AUTO_JSON *body = call_read_json(call);

		if (body)
			known->answer(call, name, body);
		return;
	}
	call_fail(call, 501, "hutch does not support Process.%.100s", method);
}
