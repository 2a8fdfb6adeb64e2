/* A sandbox's files. The guest does the work, and its answer passes through in pieces. */
#include <sys/socket.h>

#include "cli/serve/job.h"
#include "cli/serve/server.h"
#include "protocol/guest.h"

enum {
	ARGUMENTS_LIMIT = 32 * KIB
};

static bool start(struct job *job, struct call *call, const char *name, const char *user,
		  const char *operation, const json_t *arguments)
{
	AUTO_FREE char *text = json_dumps(arguments, JSON_COMPACT);

	return job_start_tool(job, call, name, user, GUEST_FILES_COMMAND,
			      (const char *const[]){ operation, text, NULL });
}

/* A body that the guest cuts short gets no last chunk, so the client knows. */
static void pass_on(struct job *job, struct call *call, const char *type)
{
	struct buffer *data = &job->output.input;
	ssize_t size = 1;

	if (!job_is_accepted(job, call) || !call_begin(call, type))
		return;
	for (; size > 0; size = link_fill(&job->output)) {
		if (data->size > 0 && !call_send(call, data->data, data->size))
			return;
		buffer_consume(data, data->size);
	}
	if (size == 0 && job_await(job))
		call_send(call, "", 0);
}

static void operate(struct call *call, const char *name, const char *method,
		    const json_t *arguments)
{
	AUTO_FREE char *user = job_find_user(call);
	AUTO_JOB job;

	if (!start(&job, call, name, user, method, arguments))
		return;
	if (call->style == CALL_UNARY)
		pass_on(&job, call, "application/json");
	else if (job_is_accepted(&job, call) &&
		 call_stream_lines(call, &job.output, "{\"keepalive\":{}}"))
		call_fail(call, 502, "the sandbox has ended, or the watch has lost events");
}

void files_answer(struct call *call, const char *name, const char *method)
{
	static const char *const unary[] = { "Stat", "MakeDir", "Move", "ListDir", "Remove" };
	bool is_known = call->style == CALL_STREAM && equal(method, "WatchDir");

	FOR_EACH(other, unary)
		is_known |= call->style == CALL_UNARY && equal(method, *other);
	if (!is_known) {
		call_fail(call, 501, "hutch does not support Filesystem.%.100s", method);
		return;
	}

	AUTO_JSON *arguments = call_read_json(call);

	if (arguments && json_dumpb(arguments, NULL, 0, JSON_COMPACT) > ARGUMENTS_LIMIT)
		call_fail(call, 413, "the paths of a request take at most 32 KiB");
	else if (arguments)
		operate(call, name, method, arguments);
}

/* If the guest takes no more, it has an answer. */
static bool send_body(struct job *job, struct call *call)
{
	struct incoming *request = &call->request;
	uint64_t total = 0, limit = call->server->policy->disk;

	while (!request->is_whole) {
		if (!incoming_read_more(request) || (total += request->body.size) > limit) {
			call_fail(call, total > limit ? 413 : 400,
				  "the upload is cut short, or is larger than the sandbox's disk");
			return false;
		}
		if (request->body.size > 0 &&
		    !link_write(&job->input, request->body.data, request->body.size))
			return true;
		buffer_consume(&request->body, request->body.size);
	}
	shutdown(job->input.fd, SHUT_WR);
	return true;
}

static void transfer(struct call *call, const char *name, bool writes, const json_t *arguments)
{
	AUTO_JOB job;

	if (start(&job, call, name, call_parameter(call, "username"), writes ? "Write" : "Read",
		  arguments) &&
	    (!writes || send_body(&job, call)))
		pass_on(&job, call, writes ? "application/json" : "application/octet-stream");
}

void files_transfer(struct call *call, const char *name)
{
	const char *method = call->request.head.method;
	bool writes = equal(method, "POST");
	AUTO_JSON *arguments = json_pack("{ss ss}", "path", call_parameter(call, "path"), "type",
					 call_header(call, "content-type"));

	if (!writes && !equal(method, "GET"))
		call_fail(call, 501, "hutch does not support %.20s /files", method);
	else if (!arguments || json_dumpb(arguments, NULL, 0, JSON_COMPACT) > ARGUMENTS_LIMIT)
		call_fail(call, 400, "a path is at most 32 KiB of UTF-8");
	else if (!writes || call_expect_body(call, call->server->policy->disk))
		transfer(call, name, writes, arguments);
}
