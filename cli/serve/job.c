#include "cli/serve/job.h"

#include <poll.h>
#include <signal.h>

#include "base/base64.h"
#include "policy/options.h"
#include "protocol/guest.h"

#define USUAL_USER "user" /* in E2B's own templates */

char *job_find_user(const struct call *call)
{
	const char *login = after_prefix(call_header(call, "authorization"), "Basic ");
	AUTO_BUFFER struct buffer text = {};

	if (!login || !base64_decode(login, &text) || !text.data)
		return xstrdup(login ? "?" : "");
	return xstrndup(text.data, strcspn(text.data, ":"));
}

/* Returns the reply's kind. */
static enum control_reply_kind hear(struct job *job)
{
	struct control_reply reply;

	if (!connection_receive(job->task.control_fd, &reply))
		reply = (struct control_reply){ REPLY_ENDED, .outcome = { ENDING_STOPPED, -1 } };
	if (reply.kind >= REPLY_STARTED && !job->has_ended)
		job->outcome = reply.outcome;
	job->has_ended |= reply.kind >= REPLY_EXITED;
	return reply.kind;
}

void job_hear(struct job *job)
{
	hear(job);
}

bool job_start(struct job *job, struct call *call, const char *sandbox, const char *user,
	       struct control_request *request)
{
	*job = (struct job){
		{ .streams = { -1, -1, -1 }, .control_fd = -1 }, { -1 }, { -1 }, true
	};
	if (*user && !equal(user, USUAL_USER))
		options_add(&request->options, "user", user);

	AUTO_FREE char *problem = client_exec(sandbox, request, &job->task);

	if (problem) {
		call_fail(call,
			  strstr(problem, "the limit")			  ? 429
			  : after_prefix(problem + strlen(sandbox), ": ") ? 400
									  : 502,
			  "%s", problem);
		return false;
	}
	job->has_ended = false;
	job->input.fd = take_fd(&job->task.streams[STDIN_FILENO]);
	job->output.fd = take_fd(&job->task.streams[STDOUT_FILENO]);
	link_set_patience(&job->input, LINK_PATIENCE_SECONDS);
	link_set_patience(&job->output, LINK_PATIENCE_SECONDS);
	/* The supervisor has a deadline for the start. */
	do
		poll(&(struct pollfd){ job->task.control_fd, POLLIN }, 1, -1);
	while (hear(job) < REPLY_STARTED);
	if (*job->outcome.notice)
		call_fail(call, 400, "%s", job->outcome.notice);
	else if (job->has_ended)
		call_fail(call, 502, "the sandbox has ended");
	return !*job->outcome.notice && !job->has_ended;
}

bool job_start_tool(struct job *job, struct call *call, const char *sandbox, const char *user,
		    const char *tool, const char *const *arguments)
{
	AUTO_CONTROL_REQUEST request = {};

	strings_add_format(&request.command, GUEST_TOOLS "/%s", tool);
	while (*arguments)
		strings_add(&request.command, *arguments++);
	return job_start(job, call, sandbox, user, &request);
}

bool job_is_accepted(struct job *job, struct call *call)
{
	AUTO_FREE char *line = link_read_line(&job->output, 8 * KIB);
	AUTO_JSON *answer = json_loads(line ?: "", 0, NULL);
	json_int_t status = json_integer_value(json_object_get(answer, "status"));

	if (!answer)
		call_fail(call, 502, "the sandbox gave no answer");
	else if (status)
		call_fail(call, (int)status, "%s", json_get_text(answer, "message"));
	return answer && !status;
}

bool job_await(struct job *job)
{
	while (!job->has_ended && connection_await(job->task.control_fd))
		hear(job);
	return job->has_ended && job->outcome.ending == ENDING_EXITED && job->outcome.status == 0;
}

/* Hanging up before its end would only detach it. Its input must not seem to end before it does. */
void job_close(struct job *job)
{
	if (!job->has_ended)
		client_signal(&job->task, SIGKILL);
	link_close(&job->output);
	close_fd(&job->task.streams[STDERR_FILENO]);
	job_await(job);
	link_close(&job->input);
	close_fd(&job->task.control_fd);
}
