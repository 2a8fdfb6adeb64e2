#include "workspace/diff/ancestry.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "workspace/host_tools.h"

enum {
	ANSWER_LIMIT = 64 * KIB,
	COMMIT_LIMIT = 20,
};

/* With a working tree named, git does not look for the one in the configuration. */
static void begin(const struct ancestry *ancestry, struct strings *command, const char *words)
{
	if (ancestry->alternates)
		host_tools_borrow(command, "", ancestry->alternates);
	host_tools_git(command, ancestry->folder, "/");
	strings_add_split(command, words, " ");
}

static bool read_answer(const struct ancestry *ancestry, int fd, struct buffer *answer)
{
	for (int64_t left; (left = ancestry->deadline - now_ms()) > 0;) {
		char piece[4 * KIB];

		if (poll(&(struct pollfd){ fd, POLLIN }, 1, (int)left) <= 0)
			continue;

		ssize_t size = read(fd, piece, sizeof(piece));

		if (size <= 0 || answer->size > ANSWER_LIMIT)
			return size == 0;
		buffer_append(answer, piece, (size_t)size);
	}
	return false;
}

static bool run(const struct ancestry *ancestry, const struct strings *command,
		struct buffer *answer)
{
	AUTO_CLOSE int fd = -1;
	pid_t pid = now_ms() < ancestry->deadline ? host_tools_start_here(command, &fd) : -1;
	int status;

	buffer_append(answer, "", 0);
	if (pid < 0)
		return false;

	bool is_whole = read_answer(ancestry, fd, answer);

	if (!is_whole)
		kill(pid, SIGKILL);
	return waitpid(pid, &status, 0) == pid && status == 0 && is_whole;
}

enum ref_fate ancestry_compare(const struct ancestry *ancestry, const char *old, const char *new)
{
	AUTO_STRINGS struct strings command = {};
	AUTO_BUFFER struct buffer counts = {};

	begin(ancestry, &command, "rev-list --count --left-right");
	strings_add_format(&command, "%s...%s", old, new);
	strings_add(&command, "--");
	if (!run(ancestry, &command, &counts))
		return REF_MOVED;
	if (after_prefix(counts.data, "0\t"))
		return ref_is_id(new) ? REF_FORWARD : REF_SWITCHED;
	return ends_with(counts.data, "\t0\n") ? REF_BACKWARD : REF_SIDEWAYS;
}

void ancestry_list(const struct ancestry *ancestry, struct ref_change *change,
		   const struct strings *known)
{
	AUTO_STRINGS struct strings command = {}, lines = {};
	AUTO_BUFFER struct buffer log = {};

	begin(ancestry, &command,
	      "log --no-show-signature --no-color --encoding=UTF-8 --ignore-missing --abbrev=12");
	strings_add(&command, "--format=%h %<(200,trunc)%s");
	strings_add_format(&command, "--max-count=%d", COMMIT_LIMIT + 1);
	strings_add(&command, change->new);
	strings_add(&command, "--not");
	strings_add_all(&command, known);
	strings_add(&command, "--");
	if (run(ancestry, &command, &log))
		strings_add_split(&lines, log.data, "\n");
	for (size_t i = 0; i < MIN(lines.count, COMMIT_LIMIT); i++)
		strings_add(&change->commits, lines.items[i]);
	change->has_more_commits = lines.count > COMMIT_LIMIT;
}

char *ancestry_ask(const struct ancestry *ancestry, const char *words)
{
	AUTO_STRINGS struct strings command = {};
	AUTO_BUFFER struct buffer answer = {};

	begin(ancestry, &command, words);
	return run(ancestry, &command, &answer) ? xstrndup(answer.data, strcspn(answer.data, "\n"))
						: NULL;
}
