/* What the supervisor is told: by a child, by guest-init, and by hutch-read. */
#include <fcntl.h>
#include <sys/socket.h>

#include "policy/settings.h"
#include "protocol/guest.h"
#include "supervisor/dispatch.h"
#include "supervisor/outside_read.h"
#include "supervisor/task.h"
#include "tests/fuzz/fuzz.h"

/* A socket that has these messages and then ends. With a type of 255, a piece goes as it is. */
static int deliver(struct input *input)
{
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	for (int count = 0; input->size > 0 && count < 64; count++) {
		uint32_t type = (uint32_t)input_number(input, 1);
		struct input piece = input_piece(input);

		if (type == UINT8_MAX)
			write_all(pair[0], piece.data, piece.size);
		else
			message_send(pair[0], type, piece.data, piece.size);
	}
	close(pair[0]);
	return pair[1];
}

/* Each line is printable, so that it is one line and steers no terminal. */
static void assert_plain(const char *path)
{
	AUTO_BUFFER struct buffer text = {};

	assert_true(read_file(path, 16 * MIB, &text));
	for (size_t i = 0; i < text.size; i++)
		assert_true(text.data[i] == '\n' || (uint8_t)text.data[i] >= ' ');
}

static void hear_child(const struct policy *policy, struct channel *child)
{
	AUTO_FREE struct dispatch *dispatch = xalloc(sizeof(*dispatch));
	AUTO_FREE struct sharing *sharing = xalloc(sizeof(*sharing));
	AUTO_CLOSE int log = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600),
		       errors = dup(STDERR_FILENO);

	dispatch->audit = (struct audit){ policy, "run", { log, -1 }, -1 };
	dispatch->sharing = sharing;
	dispatch->secrets.policy = policy;
	recorder_init(&dispatch->recorder, sharing, "/workspace", "run", NULL, MIB);
	free(dispatch->recorder.store);
	dispatch->recorder.store = xstrdup("points");
	dispatch->recorder.expiry_ms = INT64_MAX; /* which would look at the user's own */
	approvals_open(&dispatch->approvals, &dispatch->audit, "command");
	while (dispatch_read(dispatch, child, UINT64_MAX))
		;
	json_decref(findings_to_json(&dispatch->audit.findings, policy));
	dup2(log, STDERR_FILENO);
	findings_print_rest(&dispatch->audit.findings, policy);
	dup2(errors, STDERR_FILENO);
	assert_plain("log");
	FOR_EACH(kind, dispatch->audit.findings.kinds)
		FOR_EACH_OF(struct report, report, kind->items, kind->count)
			FOR_EACH(field, report->fields)
				free((char *)*field);

	AUTO_FREE char *told = feedback_list(&dispatch->audit.feedback, policy);

	assert_between(strlen(told), 1, 64 * KIB);
	FOR_EACH_OF(struct refusal, refusal, dispatch->audit.feedback.items,
		    dispatch->audit.feedback.count)
		FOR_EACH(field, refusal->report.fields)
			free((char *)*field);
	recorder_close(&dispatch->recorder);
	free(dispatch->undo_refusal);
	free(dispatch->authority);
	buffer_free(&dispatch->edits);
}

/* It may say that the task has ended, but not take back a deadline. */
static void hear_guest(struct channel *guest)
{
	struct task task = {
		.idle = true, .phase = PHASE_RUNNING, .deadline = 1, .outcome.status = -1
	};
	struct message message;

	while (channel_await(guest, &message))
		task_take(&task, &message);
	assert_true(task.phase == PHASE_RUNNING && task.deadline == 1 &&
		    task.outcome.status <= UINT8_MAX);
}

/* Nobody answers, so no file may be sent. */
static void hear_reader(const struct policy *policy, int guest_fd)
{
	static struct sharing sharing = {
		{ 0 }, { { .path = "/workspace" } }, 1, .home = "/nonexistent"
	};
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	shutdown(pair[1], SHUT_WR);
	outside_read_serve(policy, &sharing, guest_fd, pair[0]);
	close(pair[0]);
	close(pair[1]);
}

void fuzz_messages(struct input *input)
{
	uint64_t speaker = input_number(input, 1) % 4;
	struct channel channel = { deliver(input), REPORT_SIZE_LIMIT };
	AUTO_POLICY policy;

	policy_init(&policy);
	policy.workspace = xstrdup("/workspace");
	assert_null(policy_apply(&policy, setting_nearest(settings, "deny"),
				 "a.test, POST b.test/c", &(struct origin){ AUTHOR_USER }));
	if (speaker == 0)
		hear_guest(&channel);
	else if (speaker == 1)
		hear_reader(&policy, channel.fd);
	else
		hear_child(&policy, &channel);
	channel_close(&channel);
}
