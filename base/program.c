#include "base/program.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

bool program_is_at(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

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

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();

	if (pid == 0)
		become(program, theirs);
	if (pid > 0)
		*output_fd = take_fd(&ours);
	return pid;
}

bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output)
{
	int output_fd, status;
	pid_t pid = program_start(&(struct program){ argv, environment, fd, errors }, &output_fd);

	if (pid < 0) {
		AUTO_FREE char *complaint = xformat("cannot start %s: %m", argv[0]);

		buffer_append_text(output, errors ? complaint : "");
		return false;
	}

	bool whole = read_to_end(output_fd, 256 * MIB, output);

	close(output_fd);
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0 && whole;
}
