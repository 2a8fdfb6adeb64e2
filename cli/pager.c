#include "cli/pager.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "policy/trusted.h"

static const char *find_variable(const struct strings *environment, const char *start)
{
	for (size_t i = 0; i < environment->count; i++)
		if (after_prefix(environment->items[i], start))
			return environment->items[i] + strlen(start);
	return NULL;
}

/* A line for the shell, or NULL. */
static char *choose(const struct strings *writable, const struct strings *environment)
{
	const char *wanted = find_variable(environment, "PAGER=");
	AUTO_FREE char *less = wanted ? NULL : program_find(writable, "less");

	if (wanted)
		return *wanted ? xstrdup(wanted) : NULL;
	return less ? text_quote(less) : NULL;
}

pid_t pager_start(const struct strings *writable)
{
	AUTO_STRINGS struct strings environment = {};
	int ends[2];

	environment_copy_trusted(writable, &environment);

	AUTO_FREE char *command = choose(writable, &environment);

	if (!command)
		return 0;
	/* As git sets it: no pager for one screen, colours, and the text stays afterwards. */
	if (!find_variable(&environment, "LESS="))
		strings_add(&environment, "LESS=FRX");
	make_pipe(ends);

	AUTO_CLOSE int input = ends[0], output = ends[1];
	pid_t pid = fork();

	if (pid == 0 && chdir("/") == 0 && dup2(input, STDIN_FILENO) >= 0)
		execve("/bin/sh", (char *[]){ "sh", "-c", command, NULL }, environment.items);
	if (pid <= 0 || dup2(output, STDOUT_FILENO) < 0)
		die("cannot start the pager: %m");
	/* Ctrl-C is the pager's, which would be left with the terminal if this process went. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	return pid;
}

bool pager_end(pid_t pager)
{
	int status;

	fclose(stdout);
	return waitpid(pager, &status, 0) == pager &&
	       (!WIFEXITED(status) || WEXITSTATUS(status) < EXIT_CANNOT_RUN ||
		WEXITSTATUS(status) > EXIT_NOT_FOUND);
}
