/* The client's side of one task: the connection of whoever is attached, and the streams. */
#pragma once

#include "protocol/control.h"
#include "supervisor/relay.h"
#include "supervisor/task.h"

struct attachment {
	uint32_t task; /* its number; 0 for the VM's first */
	bool has_terminal;
	struct winsize window;
	struct relay relay; /* not open while the client that started it has the guest's streams */

	int client_fd;	  /* or -1 */
	dev_t device;	  /* that client's terminal, or 0 */
	bool has_streams; /* it does more than start the task detached */
	bool told_started, told_exited;
};

/* The terminal of a task that nobody has attached to yet. */
#define ATTACHMENT_FIRST_WINDOW ((struct winsize){ .ws_row = 24, .ws_col = 80 })

/* Answers a request, and takes over `*client_fd` and the streams, which may be NULL. */
void attachment_begin(struct attachment *attachment, const struct control_header *request,
		      int *client_fd, const int streams[3]);

/* The same with the relay's streams, in the place of any other client. Returns why not, or NULL. */
char *attachment_replace(struct attachment *attachment, struct task *task,
			 const struct control_header *request, int *client_fd);

void attachment_tell(const struct attachment *attachment, enum control_reply_kind kind,
		     struct task_outcome outcome, enum ending ending);

void attachment_watch(const struct attachment *attachment, struct loop *loop);

/* Moves the streams, and passes on signals and sizes. False if the client has just hung up. */
bool attachment_turn(struct attachment *attachment, struct task *task, struct loop *loop);

/* Whether the task can draw on that terminal. */
bool attachment_uses_terminal(const struct attachment *attachment, dev_t device);

void attachment_close(struct attachment *attachment);
