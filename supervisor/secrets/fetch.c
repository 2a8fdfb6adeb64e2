#include "supervisor/secrets/fetch.h"

#include <signal.h>

#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "policy/trusted.h"

enum {
	CONTENT_LIMIT = 256 * KIB
};

static void read_variable(struct fetch *fetch, const char *name)
{
	const char *value = getenv(name);

	if (value)
		buffer_append(&fetch->content, value, strlen(value));
	else
		fetch->failure = xformat("the variable %s is not set; export it", name);
}

static void read_source_file(struct fetch *fetch, const char *path)
{
	if (!read_plain_file(path, CONTENT_LIMIT, &fetch->content))
		fetch->failure =
			xformat("cannot read %s: %s", path,
				errno == EINVAL ? "it is not a plain file" : strerror(errno));
}

static void forget_command(struct fetch *fetch)
{
	fetch->pid = 0;
	close_fd(&fetch->pid_fd);
	close_fd(&fetch->output_fd);
}

static void kill_command(struct fetch *fetch)
{
	kill(-fetch->pid, SIGKILL);
	kill(fetch->pid, SIGKILL);
	waitpid(fetch->pid, NULL, 0);
	forget_command(fetch);
}

/* Its errors are dropped: they could hold the value, and the task has the terminal. */
static void start_command(struct fetch *fetch, const struct secret *secret,
			  const struct strings *writable)
{
	AUTO_STRINGS struct strings environment = {};

	environment_copy_trusted(writable, &environment);

	pid_t pid = program_start(
		&(struct program){
			.argv = (char *[]){ "/bin/sh", "-c", secret->from, NULL },
			.environment = environment.items,
			.input_fd = -1,
			.detached = true,
		},
		&fetch->output_fd);

	fetch->pid = MAX(pid, 0);
	fetch->pid_fd = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	if (fetch->pid_fd < 0) {
		fetch->failure = xformat("cannot start its command: %m");
		if (pid > 0)
			kill_command(fetch);
		return;
	}
	set_nonblocking(fetch->output_fd);
	fetch->deadline = now_ms() + (int64_t)secret->timeout_ms;
}

bool fetch_start(struct fetch *fetch, const struct secret *secret, const struct strings *writable)
{
	if (secret->source == SECRET_FROM_VARIABLE)
		read_variable(fetch, secret->from ?: secret->terms.name);
	else if (secret->source == SECRET_FROM_FILE)
		read_source_file(fetch, secret->from);
	else
		start_command(fetch, secret, writable);
	return !fetch->pid;
}

void fetch_watch(const struct fetch *fetch, struct loop *loop)
{
	if (!fetch->pid)
		return;
	loop_watch(loop, fetch->pid_fd);
	loop_watch(loop, fetch->output_fd);
	loop_wake_at(loop, fetch->deadline);
}

/*
 * The command's exit counts and not the end of its output, which an agent that it starts may hold.
 */
bool fetch_turn(struct fetch *fetch, const struct loop *loop)
{
	int status;

	if (!fetch->pid)
		return false;

	bool exited =
		loop_is_ready(loop, fetch->pid_fd) && waitpid(fetch->pid, &status, WNOHANG) > 0;

	if (fetch->output_fd >= 0 && read_to_end(fetch->output_fd, CONTENT_LIMIT, &fetch->content))
		close_fd(&fetch->output_fd);
	if (fetch->content.size > CONTENT_LIMIT)
		fetch->failure = xstrdup("its command printed more than 256 KiB");
	else if (!exited && now_ms() >= fetch->deadline)
		fetch->failure = xstrdup("its command did not finish within its timeout");
	else if (exited && status != 0)
		fetch->failure =
			xformat("its command failed with status %d; run it by hand to see why",
				WIFEXITED(status) ? WEXITSTATUS(status)
						  : EXIT_SIGNAL_BASE + WTERMSIG(status));
	if (exited)
		forget_command(fetch);
	else if (fetch->failure)
		kill_command(fetch);
	return !fetch->pid;
}

void fetch_reset(struct fetch *fetch)
{
	if (fetch->pid)
		kill_command(fetch);
	buffer_free(&fetch->content);
	free(fetch->failure);
	fetch->failure = NULL;
}
