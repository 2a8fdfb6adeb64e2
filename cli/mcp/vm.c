#include "cli/mcp/vm.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "client/vm.h"
#include "protocol/logs.h"

enum {
	POLL_MS = 50,
	NOTICE_MS = 1000, /* for a supervisor to notice that its VM has died */
};

void mcp_vm_find(struct mcp_vm *vm, const char *name)
{
	insist(client_find_vm(name));
	*vm = (struct mcp_vm){ name, .messages_fd = -1 };
}

/* Neither it nor a set-up script may touch the protocol's streams. */
NORETURN static void become_supervisor(struct boot *boot, pid_t server, int messages_fd)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != server ||
	    dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(messages_fd, STDERR_FILENO) < 0)
		die("cannot start the VM's supervisor: %m");
	boot_open_images(boot);
	boot_limit_age(boot);
	_exit(boot_run(boot));
}

void mcp_vm_boot(struct mcp_vm *vm, struct boot *boot)
{
	pid_t server = getpid();
	int ends[2];

	/* Named like a run, so that no long-lived VM has the name, and a dead socket is removed. */
	boot->name = logs_name_run();
	make_pipe(ends);
	*vm = (struct mcp_vm){ boot->name, true, fork(), ends[0] };
	if (vm->pid < 0)
		die("cannot start the VM's supervisor: %m");
	if (vm->pid == 0)
		become_supervisor(boot, server, ends[1]);
	close(ends[1]);
	set_nonblocking(vm->messages_fd);
	/* The secrets were read before the fork. */
	prctl(PR_SET_DUMPABLE, boot->policy.secret_count == 0);
}

void mcp_vm_turn(struct mcp_vm *vm)
{
	char data[4 * KIB];
	ssize_t got;
	int status = 0;

	while ((got = read(vm->messages_fd, data, sizeof(data))) > 0) {
		output_add(&vm->messages, data, (size_t)got);
		write_all(STDERR_FILENO, data, (size_t)got);
	}
	if (got < 0)
		return;
	close_fd(&vm->messages_fd);
	waitpid(vm->pid, &status, 0);
	/* Until it has launched the VM, it does not catch the signal that asks it to end. */
	vm->failed =
		WIFEXITED(status) ? WEXITSTATUS(status) == EXIT_HUTCH : WTERMSIG(status) != SIGTERM;
	vm->pid = 0;
}

void mcp_vm_end(struct mcp_vm *vm)
{
	if (vm->pid)
		kill(vm->pid, SIGTERM);
	while (vm->pid) {
		poll(&(struct pollfd){ vm->messages_fd, POLLIN }, 1, -1);
		mcp_vm_turn(vm);
	}
}

json_t *mcp_vm_reach(const struct mcp_vm *vm)
{
	json_t *reached = NULL;

	if (!vm->own) {
		insist(client_reach(vm->name, STDERR_FILENO, &reached));
		return reached;
	}
	/* Only the hang-up is waited for: the messages are the server's to read. */
	do {
		AUTO_JSON *status = client_status(vm->name);

		if (equal(json_get_text(status, "state"), "running"))
			return json_incref(status);
	} while (vm->messages_fd >= 0 &&
		 poll(&(struct pollfd){ vm->messages_fd }, 1, POLL_MS) == 0);
	_exit(EXIT_HUTCH);
}

void mcp_vm_confirm(const struct mcp_vm *vm)
{
	if (!vm->own)
		return;
	poll(&(struct pollfd){ vm->messages_fd }, 1, NOTICE_MS);
	json_decref(mcp_vm_reach(vm));
}
