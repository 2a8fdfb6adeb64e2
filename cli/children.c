#include "cli/children.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

enum {
	TAIL_SIZE = 16 * KIB,
	LINES_SHOWN = 12,
	SETTLE_MS = 100,
	REVIEW_MS = 30000,
};

void children_init(struct children *children, const struct launch *launch)
{
	*children =
		(struct children){ .count = launch->child_count, .console_fd = launch->console_fd };
	set_nonblocking(children->console_fd);
	for (size_t i = 0; i < children->count; i++) {
		set_nonblocking(launch->children[i].output_fd);
		children->items[i].child = launch->children[i];
		children->items[i].reports = (struct channel){ .fd = launch->children[i].report_fd,
							       .limit = REPORT_SIZE_LIMIT };
	}
}

void children_fill_polls(const struct children *children, struct pollfd polls[CHILDREN_POLL_COUNT])
{
	for (size_t i = 0; i < CHILDREN_POLL_COUNT; i++)
		polls[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	polls[0].fd = children->console_fd;
	for (size_t i = 0; i < children->count; i++) {
		const struct watched_child *item = &children->items[i];

		polls[2 * i + 1].fd = item->child.output_fd;
		polls[2 * i + 2].fd = item->reports.closed ? -1 : item->reports.fd;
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

static bool read_reports(struct children *children, struct channel *reports)
{
	bool any = channel_fill(reports);
	struct message message;

	while (channel_next(reports, &message)) {
		if (message.type != REPORT_HOST_EDIT)
			findings_add(&children->findings, &message);
		else if (memchr(message.data, '\0', message.size))
			buffer_append(&children->edits, message.data, strlen(message.data) + 1);
	}
	return any;
}

void children_read(struct children *children, const struct pollfd polls[CHILDREN_POLL_COUNT])
{
	if (polls[0].revents)
		read_tail(&children->console_fd, &children->console);
	for (size_t i = 0; i < children->count; i++) {
		struct watched_child *item = &children->items[i];

		if (polls[2 * i + 1].revents)
			read_tail(&item->child.output_fd, &item->output);
		if (polls[2 * i + 2].revents)
			read_reports(children, &item->reports);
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

/* It sets to work when the vm process has gone, and closes its socket by exiting. */
static void await_review(struct children *children, struct watched_child *review)
{
	static const char late[] = "the task's changes\0the review failed or took too long";
	int64_t deadline = now_ms() + REVIEW_MS, left;
	int status = -1;

	while (!review->reports.closed && (left = deadline - now_ms()) > 0) {
		poll(&(struct pollfd){ .fd = review->reports.fd, .events = POLLIN }, 1, (int)left);
		read_reports(children, &review->reports);
	}
	if (!review->reports.closed)
		kill_child(review);
	if (!review->ended)
		waitpid(review->child.pid, &status, 0);
	if (review->ended ? review->status : status)
		findings_add(&children->findings,
			     &(struct message){ REPORT_UNREVIEWED, sizeof(late) - 1, late });
}

void children_end(struct children *children)
{
	struct watched_child *end = children->items + children->count;

	/* One child's end brings down its neighbours, and the first to be reaped may be one of
	 * them. */
	if (children_any_ended(children)) {
		poll(NULL, 0, SETTLE_MS);
		children_any_ended(children);
	}
	for (struct watched_child *item = children->items + 1; item < end; item++)
		kill_child(item);
	for (struct watched_child *item = children->items + 1; item < end; item++)
		if (!item->ended)
			waitpid(item->child.pid, NULL, 0);
	await_review(children, children->items);
	for (struct watched_child *item = children->items; item < end; item++)
		while (read_tail(&item->child.output_fd, &item->output) ||
		       read_reports(children, &item->reports))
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
