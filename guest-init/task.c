/* Starting the task's process. */
#include <fcntl.h>
#include <grp.h>
#include <pty.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/files.h"
#include "guest-init/init.h"

enum {
	TTY_GROUP = 5
};

static int open_terminal(struct task *task)
{
	struct termios modes;
	int slave;

	if (openpty(&task->terminal, &slave, NULL, NULL, &task->window) < 0 ||
	    fchown(slave, task->account.uid, TTY_GROUP) < 0 || tcgetattr(slave, &modes) < 0)
		die("cannot open a terminal: %m");
	modes.c_iflag |= IUTF8;
	tcsetattr(slave, TCSANOW, &modes);
	set_nonblocking(task->terminal);
	return slave;
}

/* Real pipes and not the sockets themselves, which /dev/stdout could not reopen. */
static int open_pipe(struct task *task, int number)
{
	int ends[2], theirs = number == STDIN_FILENO ? 0 : 1;

	make_pipe(ends);
	if (fchown(ends[0], task->account.uid, task->account.gid) < 0)
		die("cannot give the task its pipe: %m");
	task->pipes[number] = ends[!theirs];
	set_nonblocking(task->pipes[number]);
	return ends[theirs];
}

NORETURN static void fail(int control_fd, int status, const char *what, const char *why)
{
	AUTO_FREE char *notice = xformat("%.500s: %s", what, why);

	message_send(control_fd, GUEST_NOTICE, notice, strlen(notice));
	_exit(status);
}

void task_name_user(const char *name, const char *home)
{
	setenv("USER", name, true);
	setenv("LOGNAME", name, true);
	setenv("HOME", home, true);
}

static bool become_user(const struct task *task, bool as_root)
{
	variables_apply(&task->environment, as_root);
	preferences_apply(&task->preferences);
	return as_root || (setgroups(0, NULL) == 0 && setgid(task->start.gid) == 0 &&
			   setuid(task->start.uid) == 0);
}

static bool become_account(const struct task *task)
{
	const struct account *account = &task->account;

	if (!task->user)
		return become_user(task, task->start.as_root);
	variables_apply(&task->environment, false);
	preferences_apply(&task->preferences);
	task_name_user(account->name, account->home);
	return setgroups(account->groups.size / sizeof(gid_t), (gid_t *)account->groups.data) ==
		       0 &&
	       setgid(account->gid) == 0 && setuid(account->uid) == 0;
}

static bool enter(const char *folder)
{
	AUTO_FREE char *path = path_beneath("~", folder)
				       ? xformat("%s%s", getenv("HOME") ?: "", folder + 1)
				       : xstrdup(folder);

	return chdir(path) == 0;
}

/* Another user may have no way into the workspace, and then needs a --workdir of its own. */
static void enter_folder(const struct task *task, int control_fd)
{
	if (!(task->folder && enter(task->folder)) && !enter(task->workspace) &&
	    !(task->workdir && strchr("/~", *task->workdir)))
		fail(control_fd, EXIT_HUTCH, task->workspace, strerror(errno));
	if (task->workdir && !enter(task->workdir))
		fail(control_fd, EXIT_HUTCH, xformat("cannot start in %s", task->workdir),
		     strerror(errno));
}

static void run_prelude(const struct task *task)
{
	pid_t pid = task->prelude ? fork() : -1;

	if (pid == 0 && become_user(task, false) && chdir(task->workspace) == 0)
		execl("/bin/sh", "sh", "-c", task->prelude, NULL);
	if (pid == 0)
		_exit(EXIT_FAILURE);
	if (pid > 0)
		waitpid(pid, NULL, 0);
}

NORETURN static void become_task(const struct task *task, const int fds[3], int slave,
				 int started_fd, int control_fd)
{
	const struct rlimit files = { 65536, 1048576 };
	char **argv = task->arguments.items;
	sigset_t none;

	sigemptyset(&none);
	signal(SIGPIPE, SIG_DFL);
	setsid();
	if (task->user && !task->account.name)
		fail(control_fd, EXIT_HUTCH, task->user, "the guest has no such user or group");
	/* It can take long, which is the task's time and not the boot's. */
	if (task->prelude)
		close(started_fd);
	run_prelude(task);
	if ((slave >= 0 && ioctl(slave, TIOCSCTTY, 0) < 0) || dup2(fds[0], STDIN_FILENO) < 0 ||
	    dup2(fds[1], STDOUT_FILENO) < 0 || dup2(fds[2], STDERR_FILENO) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &files) < 0 || !files_prepare_process(*argv) ||
	    !become_account(task) || close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
	    sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		fail(control_fd, EXIT_HUTCH, "cannot prepare the task", strerror(errno));
	enter_folder(task, control_fd);
	for (size_t i = 0; i < task->warnings.count; i++)
		write_all(STDERR_FILENO, task->warnings.items[i], strlen(task->warnings.items[i]));
	execvp(argv[0], argv);
	if (errno == ENOENT && !strchr(argv[0], '/'))
		fail(control_fd, EXIT_NOT_FOUND, argv[0], "command not found in the guest");
	fail(control_fd, errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, argv[0],
	     strerror(errno));
}

void task_start(struct task *task, int control_fd)
{
	int fds[3], started[2];

	task->terminal = task->pipes[0] = task->pipes[1] = task->pipes[2] = -1;
	if (task->arguments.count == 0) {
		run_prelude(task);
		message_send(control_fd, GUEST_STARTED, NULL, 0);
		return;
	}

	if (!task->user || !account_find(task->user, &task->account))
		task->account = (struct account){ task->start.uid, task->start.gid };

	AUTO_CLOSE int slave = task->start.terminals ? open_terminal(task) : -1;

	for (int i = 0; i < 3; i++)
		fds[i] = task->start.terminals & BIT(i) ? slave : open_pipe(task, i);
	make_pipe(started);
	task->pid = fork();
	if (task->pid < 0)
		die("cannot start the task: %m");
	if (task->pid == 0)
		become_task(task, fds, slave, started[1], control_fd);
	for (int i = 0; i < 3; i++)
		if (fds[i] != slave)
			close(fds[i]);
	/* The pipe closes at exec, by when the task has a process group to be signalled in. */
	close(started[1]);
	read_all(started[0], &(char){ 0 }, 1);
	close(started[0]);
	/* Kept open, so that the terminal never hangs up while the task could open it again. */
	take_fd(&slave);
	message_send(control_fd, GUEST_STARTED, NULL, 0);
}

/* Signals that ask for an end go to the task's children too, as they would from a terminal. */
void task_signal(const struct task *task, int signal_number)
{
	bool private =
		signal_number == SIGUSR1 || signal_number == SIGUSR2 || signal_number == SIGALRM;

	kill(private ? task->pid : -task->pid, signal_number);
}
