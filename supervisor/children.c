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
	GATEWAY_MS = 2000,
	REVIEW_MS = 30000,
};

#define KINDS(first, last) (BIT((last) + 1) - BIT(first))

static const struct {
	const char *name;
	uint64_t reports;
} permissions[] = {
	{ "hutch-vm", BIT(REPORT_WRITE) | BIT(REPORT_HOST_EDIT) },
	{ "hutch-review", KINDS(REPORT_BUILD_FILE, REPORT_TRACKED) },
	{ "hutch-stack", BIT(REPORT_UNLISTED) | BIT(REPORT_DENIED) | BIT(REPORT_LOOKUP) },
	{ "hutch-gateway", KINDS(REPORT_UNLISTED, REPORT_UNREACHABLE) |
				   KINDS(REPORT_CONNECTED, REPORT_SECRET_USED) |
				   KINDS(REPORT_AUTHORITY, REPORT_ASK_CONNECTION) },
};

void children_add(struct children *children, struct child child)
{
	struct watched_child *item = &children->items[children->count++];

	*item = (struct watched_child){ child,
					{ .fd = child.report_fd, .limit = REPORT_SIZE_LIMIT } };
	set_nonblocking(child.output_fd);
	FOR_EACH(permission, permissions)
		if (equal(permission->name, child.name))
			item->permitted = permission->reports;
}

void children_init(struct children *children, const struct launch *launch,
		   struct dispatch *dispatch)
{
	*children = (struct children){ .console_fd = launch->console_fd, .dispatch = dispatch };
	set_nonblocking(children->console_fd);
	for (size_t i = 0; i < launch->child_count; i++)
		children_add(children, launch->children[i]);
	children->items[children->count - 1].lingers = launch->has_kvm;
}

static bool is_gateway(const struct watched_child *item)
{
	return equal(item->child.name, "hutch-gateway");
}

struct channel *children_find(struct children *children, const char *name)
{
	for (size_t i = 0; i < children->count; i++)
		if (equal(children->items[i].child.name, name))
			return &children->items[i].reports;
	return NULL;
}

void children_watch(const struct children *children, struct loop *loop)
{
	loop_watch(loop, children->console_fd);
	for (size_t i = 0; i < children->count; i++) {
		loop_watch(loop, children->items[i].child.output_fd);
		loop_watch_channel(loop, &children->items[i].reports);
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
	for (size_t i = 0; i < children->count; i++) {
		struct watched_child *item = &children->items[i];

		if (loop_is_ready(loop, item->child.output_fd))
			read_tail(&item->child.output_fd, &item->output);
		if (loop_is_ready(loop, item->reports.fd))
			read_reports(children, item);
	}
}

bool children_any_ended(struct children *children)
{
	bool any = false;

	for (struct watched_child *item = children->items; item < children->items + children->count;
	     item++) {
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
static bool await_end(struct children *children, struct watched_child *item, int patience_ms)
{
	int64_t deadline = now_ms() + patience_ms, left;
	int status = item->status;

	while (!item->reports.closed && (left = deadline - now_ms()) > 0) {
		poll(&(struct pollfd){ .fd = item->reports.fd, .events = POLLIN }, 1, (int)left);
		read_reports(children, item);
	}
	if (!item->reports.closed || item->lingers)
		kill_child(item);
	if (!item->ended && !(item->lingers && item->reports.closed))
		waitpid(item->child.pid, &status, 0);
	return status == 0;
}

void children_end(struct children *children)
{
	struct watched_child *end = children->items + children->count;

	/*
	 * One child's end brings down its neighbours, and the first to be reaped may be one of
	 * them.
	 */
	if (children_any_ended(children)) {
		poll(NULL, 0, SETTLE_MS);
		children_any_ended(children);
	}
	for (struct watched_child *item = children->items + 1; item < end; item++) {
		item->permitted &= ~BIT(REPORT_WANT_SECRET);
		if (item->lingers)
			shutdown(item->reports.fd, SHUT_WR);
		else if (!is_gateway(item))
			kill_child(item);
	}
	/*
	 * When the stack has gone, the gateway tells the bytes of the connections that were open.
	 */
	for (struct watched_child *item = children->items + 1; item < end; item++)
		await_end(children, item,
			  is_gateway(item) ? GATEWAY_MS
			  : item->lingers  ? SETTLE_MS
					   : 0);
	/* The review sets to work when the vm process has gone. */
	if (!await_end(children, children->items, REVIEW_MS))
		audit_note(&children->dispatch->audit, REPORT_UNREVIEWED, "the task's changes",
			   "the review failed or took too long");
	for (struct watched_child *item = children->items; item < end; item++)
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
	for (size_t i = 0; i < children->count; i++)
		print_tail(&children->items[i].output, "", NULL);
}

bool children_print_failure(const struct children *children)
{
	bool any = false;

	for (const struct watched_child *item = children->items;
	     item < children->items + children->count; item++) {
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
