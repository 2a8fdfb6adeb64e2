#include "base/program.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

NORETURN static void become(const struct program *program, int output)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	sigemptyset(&none);
	signal(SIGPIPE, SIG_DFL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir("/") == 0 &&
	    (!program->detached || setsid() > 0) && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
	    dup2(program->input_fd < 0 ? null : program->input_fd, STDIN_FILENO) >= 0 &&
	    dup2(output, STDOUT_FILENO) >= 0 &&
	    dup2(program->errors ? output : null, STDERR_FILENO) >= 0)
		execve(program->argv[0], program->argv, program->environment);
	die("cannot execute %s: %m", program->argv[0]);
}

pid_t program_start(const struct program *program, int *output_fd)
{
	int ends[2];

	make_pipe(ends);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start %s: %m", program->argv[0]);
	if (pid == 0)
		become(program, ends[1]);
	close(ends[1]);
	*output_fd = ends[0];
	return pid;
}

bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output)
{
	int output_fd, status;
	pid_t pid = program_start(&(struct program){ argv, environment, fd, errors }, &output_fd);
	bool whole = read_to_end(output_fd, 256 * MIB, output);

	close(output_fd);
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0 && whole;
}
