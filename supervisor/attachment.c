#include "supervisor/attachment.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/io.h"

void attachment_begin(struct attachment *attachment, const struct control_header *request,
		      int *client_fd, const int streams[3])
{
	attachment->client_fd = take_fd(client_fd);
	attachment->device = request->device;
	attachment->has_streams = streams != NULL;
	attachment->told_started = attachment->told_exited = false;
	control_send_reply(
		attachment->client_fd,
		&(struct control_reply){ REPLY_DONE, attachment->task, attachment->has_terminal });
	for (size_t i = 0; streams && i < 3; i++) {
		send_with_fd(attachment->client_fd, "", 1, streams[i]);
		close(streams[i]);
	}
}

void attachment_tell(const struct attachment *attachment, enum control_reply_kind kind,
		     struct task_outcome outcome, enum ending ending)
{
	outcome.ending = ending;
	control_send_reply(attachment->client_fd,
			   &(struct control_reply){ .kind = kind, .outcome = outcome });
}

char *attachment_replace(struct attachment *attachment, struct task *task,
			 const struct control_header *request, int *client_fd)
{
	int streams[3];

	if (!relay_attach(&attachment->relay, streams))
		return xformat("cannot make the task's streams: %m");
	attachment_tell(attachment, REPLY_EXITED, task->outcome, ENDING_STOPPED);
	close_fd(&attachment->client_fd);
	attachment_begin(attachment, request, client_fd, streams);
	if (request->window.ws_col && task->outcome.status < 0)
		task_tell(task, GUEST_REDRAW, &request->window, sizeof(request->window));
	return NULL;
}

void attachment_watch(const struct attachment *attachment, struct loop *loop)
{
	loop_watch(loop, attachment->client_fd);
	relay_watch(&attachment->relay, loop);
}

bool attachment_turn(struct attachment *attachment, struct task *task, struct loop *loop)
{
	struct control_header header;

	relay_turn(&attachment->relay, loop);
	if (!loop_take_ready(loop, attachment->client_fd))
		return true;

	ssize_t size = recv(attachment->client_fd, &header, sizeof(header), 0);

	if (size < 0 && errno == EAGAIN)
		return true;
	if (size != sizeof(header)) {
		close_fd(&attachment->client_fd);
		relay_detach(&attachment->relay);
		attachment->has_streams = false;
		return false;
	}
	if (header.kind == CONTROL_SIGNAL && header.signal > 0 && header.signal < NSIG) {
		task_signal(task, header.signal);
	} else if (header.kind == CONTROL_RESIZE) {
		attachment->window = header.window;
		if (task->phase >= PHASE_PREPARING)
			task_tell(task, GUEST_RESIZE, &header.window, sizeof(header.window));
	}
	return true;
}

bool attachment_uses_terminal(const struct attachment *attachment, dev_t device)
{
	return attachment->has_streams && attachment->device == device;
}

void attachment_close(struct attachment *attachment)
{
	close_fd(&attachment->client_fd);
	relay_close(&attachment->relay);
}
