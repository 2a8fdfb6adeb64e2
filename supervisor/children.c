#include "supervisor/children.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

enum {
	TAIL_SIZE = 16 * KIB,
	LINES_SHOWN = 12,
	SETTLE_MS = 100,
};

#define FOR_EACH_CHILD(item, children)    \
	FOR_EACH(item, (children)->items) \
		if ((item)->role)

void children_add(struct children *children, enum child_kind kind, struct child child)
{
	const struct child_role *role = &child_roles[kind];

	children->items[kind] = (struct watched_child){
		.role = role,
		.child = child,
		.reports = { .fd = child.report_fd, .limit = REPORT_SIZE_LIMIT },
		.permitted = role->reports,
		.ending = role->ending,
	};
	set_nonblocking(child.output_fd);
}

void children_init(struct children *children, const struct launch *launch,
		   struct dispatch *dispatch)
{
	*children = (struct children){ .console_fd = launch->console_fd, .dispatch = dispatch };
	set_nonblocking(children->console_fd);
	for (enum child_kind kind = 0; kind < CHILD_LASTING_COUNT; kind++)
		if (launch->children[kind].pid)
			children_add(children, kind, launch->children[kind]);
	if (!launch->has_kvm)
		children->items[CHILD_VM].ending = CHILD_IS_KILLED;
}

struct channel *children_find(struct children *children, enum child_kind kind)
{
	return children->items[kind].role ? &children->items[kind].reports : NULL;
}

void children_watch(const struct children *children, struct loop *loop)
{
	loop_watch(loop, children->console_fd);
	FOR_EACH_CHILD(item, children) {
		loop_watch(loop, item->child.output_fd);
		loop_watch_channel(loop, &item->reports);
	}
}

/* Keeps only the end of what `*fd` gives. Returns whether there may be more now. */
static bool read_tail(int *fd, struct buffer *tail)
{
	char chunk[TAIL_SIZE];
	ssize_t got = *fd < 0 ? 0 : read(*fd, chunk, sizeof(chunk));

	if (got == 0 || (got < 0 && errno != EAGAIN))
		close_fd(fd);
	if (got <= 0)
		return false;
	for (char *nul; (nul = memchr(chunk, '\0', (size_t)got));)
		*nul = ' ';
	buffer_append(tail, chunk, (size_t)got);
	buffer_consume(tail, tail->size - MIN(tail->size, TAIL_SIZE));
	return true;
}

static bool read_reports(struct children *children, struct watched_child *item)
{
	return dispatch_read(children->dispatch, &item->reports, item->permitted);
}

void children_turn(struct children *children, const struct loop *loop)
{
	if (loop_is_ready(loop, children->console_fd))
		read_tail(&children->console_fd, &children->console);
	FOR_EACH_CHILD(item, children) {
		if (loop_is_ready(loop, item->child.output_fd))
			read_tail(&item->child.output_fd, &item->output);
		if (loop_is_ready(loop, item->reports.fd))
			read_reports(children, item);
	}
}

bool children_any_ended(struct children *children)
{
	bool any = false;

	FOR_EACH_CHILD(item, children) {
		item->ended = item->ended || waitpid(item->child.pid, &item->status, WNOHANG) > 0;
		any = any || item->ended;
	}
	return any;
}

static void kill_child(struct watched_child *item)
{
	if (!item->ended)
		kill(item->child.pid, SIGKILL);
}

/* A child closes its socket by exiting. Says whether it did so in time, and with 0. */
static bool await_end(struct children *children, struct watched_child *item)
{
	int64_t deadline = now_ms() + item->role->patience_ms, left;
	bool hangs_up = item->ending == CHILD_HANGS_UP;
	int status = item->status;

	while (!item->reports.closed && (left = deadline - now_ms()) > 0) {
		poll(&(struct pollfd){ .fd = item->reports.fd, .events = POLLIN }, 1, (int)left);
		read_reports(children, item);
	}
	if (!item->reports.closed || hangs_up)
		kill_child(item);
	if (!item->ended && !(hangs_up && item->reports.closed))
		waitpid(item->child.pid, &status, 0);
	return status == 0;
}

void children_end(struct children *children)
{
	/*
	 * One child's end brings down its neighbours, and the first to be reaped may be one of
	 * them.
	 */
	if (children_any_ended(children)) {
		poll(NULL, 0, SETTLE_MS);
		children_any_ended(children);
	}
	FOR_EACH_CHILD(item, children) {
		item->permitted &=
			~(BIT(REPORT_WANT_SECRET) | BIT(REPORT_WANT_POINT) | BIT(REPORT_WANT_LINK));
		if (item->ending == CHILD_HANGS_UP)
			shutdown(item->reports.fd, SHUT_WR);
		else if (item->ending == CHILD_IS_KILLED)
			kill_child(item);
	}
	FOR_EACH_CHILD(item, children)
		if (!await_end(children, item) && item == &children->items[CHILD_REVIEW])
			audit_note(&children->dispatch->audit, REPORT_UNREVIEWED,
				   "the task's changes", "the review failed or took too long");
	FOR_EACH_CHILD(item, children)
		while (read_tail(&item->child.output_fd, &item->output) ||
		       read_reports(children, item))
			;
	while (read_tail(&children->console_fd, &children->console))
		;
}

/* Shows the lines up to the first that contains `last`, or else to the end. */
static void print_tail(const struct buffer *tail, const char *prefix, const char *last)
{
	AUTO_STRINGS struct strings lines = {};
	size_t end = 0;

	strings_add_split(&lines, tail->data ?: "", "\r\n");
	while (end < lines.count && !(last && strstr(lines.items[end], last)))
		end++;
	end = MIN(end + 1, lines.count);
	for (size_t i = end - MIN(end, LINES_SHOWN); i < end; i++)
		say("%s%.300s", prefix, after_prefix(lines.items[i], "hutch-") ?: lines.items[i]);
}

void children_print_output(const struct children *children)
{
	FOR_EACH_CHILD(item, children)
		print_tail(&item->output, "", NULL);
}

bool children_print_failure(const struct children *children)
{
	bool any = false;

	FOR_EACH_CHILD(item, children) {
		const char *name = after_prefix(item->child.name, "hutch-");

		if (!item->ended || item->status == 0)
			continue;
		any = true;
		if (WIFSIGNALED(item->status))
			say("the %s process was killed by signal %d (%s)", name,
			    WTERMSIG(item->status), strsignal(WTERMSIG(item->status)));
		else
			say("the %s process failed with status %d", name,
			    WEXITSTATUS(item->status));
	}
	return any;
}

void children_print_console(const struct children *children)
{
	print_tail(&children->console, "guest: ", "Kernel panic");
}
