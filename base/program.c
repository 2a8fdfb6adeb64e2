#include "base/program.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output)
{
	int ends[2], status;

	make_pipe(ends);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start %s: %m", argv[0]);
	if (pid == 0) {
		int null = open("/dev/null", O_RDWR | O_CLOEXEC);

		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir("/") == 0 &&
		    dup2(fd < 0 ? null : fd, STDIN_FILENO) >= 0 &&
		    dup2(ends[1], STDOUT_FILENO) >= 0 &&
		    dup2(errors ? ends[1] : null, STDERR_FILENO) >= 0)
			execve(argv[0], argv, environment);
		die("cannot execute %s: %m", argv[0]);
	}
	close(ends[1]);

	bool whole = read_to_end(ends[0], 256 * MIB, output);

	close(ends[0]);
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0 && whole;
}
