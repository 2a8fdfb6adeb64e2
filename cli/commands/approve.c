/* hutch approve: the one place where a task's questions are answered. */
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "client/connection.h"

enum {
	IDLE_MS = 250,

	/* After a question has lapsed, so that an answer on its way does not land on the next. */
	PAUSE_MS = 2000,
};

static const char help[] =
	"usage: hutch approve [--once]\n\n"
	"Shows the questions of the tasks that run with --ask, and takes a yes or no for each.\n"
	"A yes covers one connection or one read. Run it in a terminal of its own.\n\n"
	"      --once    exit after one answer\n\n"
	"  hutch approve --once\n";

static void check_terminal(const struct prompt *prompt)
{
	struct stat status;

	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		FOR_EACH(terminal, prompt->terminals)
			if (isatty(fd) && fstat(fd, &status) == 0 && status.st_rdev == *terminal)
				die("the task can draw on this terminal, and make it type; run "
				    "'hutch approve' in another");
}

static void print_line(const char *label, const char *text)
{
	AUTO_FREE char *word = text_quote(text);
	char escaped[4 * PATH_MAX];

	text_escape(escaped, sizeof(escaped), word);
	printf("  %-12s%s\n", label, escaped);
}

static void show(const struct prompt *prompt)
{
	printf("\nA task asks for one %s:\n", prompt->is_read ? "read of a file" : "connection");
	print_line("task", prompt->command);
	print_line("workspace", prompt->workspace);
	print_line(prompt->is_read ? "read" : "connect to", prompt->subject);
	if (prompt->waiting)
		printf("  (%u more wait behind it)\n", prompt->waiting);
	printf("Allow it once? You have %u s. [y/N] ", prompt->seconds_left);
	tcflush(STDIN_FILENO, TCIFLUSH);
	fflush(stdout);
}

enum reply {
	REPLY_NO,
	REPLY_YES,
	REPLY_END, /* of input */
	REPLY_LAPSED,
};

/* A byte at a time, so that nothing is read ahead for a later question. */
static enum reply read_reply(int socket)
{
	AUTO_BUFFER struct buffer line = {};

	for (char c = '\0'; c != '\n'; buffer_append(&line, &c, line.size < 64)) {
		struct pollfd polls[] = { { STDIN_FILENO, POLLIN }, { socket, POLLIN } };

		if (poll(polls, ARRAY_SIZE(polls), -1) < 0 || polls[1].revents)
			return REPLY_LAPSED;
		if (read(STDIN_FILENO, &c, 1) != 1)
			return REPLY_END;
	}

	const char *word = text_trim(line.data);

	return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0 ? REPLY_YES : REPLY_NO;
}

static bool receive(int fd, void *data, size_t size)
{
	return connection_await(fd) && recv(fd, data, size, 0) == (ssize_t)size;
}

/* Says whether the run had a question, and sets `*last` if input has ended. */
static bool serve(const char *run, bool *last)
{
	AUTO_CLOSE int fd =
		connection_open(run, (struct control_header){ .kind = CONTROL_PROMPT }, -1);
	struct prompt prompt;

	if (!receive(fd, &prompt, sizeof(prompt)))
		return false;
	check_terminal(&prompt);
	show(&prompt);

	enum reply reply = read_reply(fd);
	char yes = (char)(reply == REPLY_YES);
	bool settled = reply != REPLY_LAPSED && send(fd, &yes, 1, MSG_NOSIGNAL) == 1 &&
		       receive(fd, &yes, 1);

	*last |= reply == REPLY_END;
	printf("%s%s\n", reply <= REPLY_YES && isatty(STDIN_FILENO) ? "" : "\n",
	       !settled ? "Too late: that question is closed."
			: (yes ? "Allowed, once." : "Refused."));
	fflush(stdout);
	if (!settled)
		poll(NULL, 0, PAUSE_MS);
	return true;
}

/* What is typed while no question is shown answers none. */
static bool idle(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };
	char dropped[256];

	if (poll(&input, 1, IDLE_MS) <= 0)
		return true;
	if (isatty(STDIN_FILENO))
		return read(STDIN_FILENO, dropped, sizeof(dropped)) > 0;
	poll(NULL, 0, IDLE_MS);
	return input.revents & POLLIN;
}

int approve_main(char **arguments)
{
	bool once = *arguments && equal(*arguments, "--once"), last = false;

	if (*arguments && (equal(*arguments, "--help") || equal(*arguments, "-h")))
		return fputs(help, stdout) < 0;
	if (arguments[once])
		die("'hutch approve' takes only --once, and not '%s'", arguments[once]);
	say("waiting for questions from tasks that run with --ask; Ctrl-C ends this");
	while (!last) {
		AUTO_STRINGS struct strings runs = {};
		bool any = false;

		/* One from each run in turn, so that no run's questions hold up another's. */
		control_list(&runs);
		for (size_t i = 0; i < runs.count && !last; i++) {
			any |= serve(runs.items[i], &last);
			last |= any && once;
		}
		last |= !any && !idle();
	}
	return EXIT_SUCCESS;
}
