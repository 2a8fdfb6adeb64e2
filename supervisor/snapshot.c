#include "supervisor/snapshot.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/log.h"
#include "images/snapshots.h"

enum {
	FAILURE_LIMIT = 2
};

/* The fault is then taken to be the host's. */
static bool is_given_up(const struct snapshot_file *snapshot)
{
	return snapshots_failures(snapshot->path) + (snapshot->has_failed ? 1 : 0) >= FAILURE_LIMIT;
}

/* A disk that lasts differs from boot to boot, so such a VM has no snapshot. */
void snapshot_choose(struct snapshot_file *snapshot, const struct policy *policy, struct spawn *vm,
		     struct vm_settings *settings)
{
	struct machine *machine = &settings->machine;
	AUTO_FREE char *shape =
		xformat(" %u %ju %ju %u %u %d", machine->cpus, (uintmax_t)machine->memory,
			(uintmax_t)policy->disk, machine->boot.uid, machine->boot.gid,
			machine->host_trusts_tsc);

	if (policy->no_snapshot || machine->boot.disk != GUEST_DISK_SCRATCH)
		return;
	snapshot->path = snapshots_path(machine->kernel, settings->image, shape);
	if (!snapshot->path)
		return;

	int fd = snapshots_open(snapshot->path);

	snapshot->is_restored = fd >= 0;
	if (fd < 0 && !is_given_up(snapshot))
		snapshot->new_fd = snapshots_create();
	machine->boot.is_saved = snapshot->new_fd >= 0;
	if (machine->boot.is_saved)
		fd = fcntl(snapshot->new_fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return;
	settings->snapshot = machine->boot.is_saved ? SNAPSHOT_SAVE : SNAPSHOT_RESTORE;
	settings->snapshot_fd = spawn_give(vm, fd);
}

bool snapshot_has_failed(int control_fd, uint64_t timeout_ms)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);

	AUTO_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	struct pollfd polls[] = { { signal_fd, POLLIN }, { control_fd, POLLIN } };

	poll(polls, ARRAY_SIZE(polls), (int)MIN(timeout_ms, INT_MAX));
	return !polls[0].revents && recv(control_fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) != 1;
}

void snapshot_discard(struct snapshot_file *snapshot, bool quiet)
{
	snapshot->has_failed = true;
	if (!quiet)
		say("the snapshot did not start, so the guest boots anew%s",
		    is_given_up(snapshot)
			    ? "; so will all until the host restarts, or 'hutch prune --all'"
			    : "");
	if (unlink(snapshot->path) < 0 && errno != ENOENT)
		die("cannot remove the damaged snapshot %s: %m; use --no-snapshot", snapshot->path);
	free(snapshot->path);
}

/* A failed start counts only now, when a boot has shown that nothing else was wrong. */
void snapshot_keep(struct snapshot_file *snapshot)
{
	if (snapshot->new_fd >= 0 && !snapshots_keep(snapshot->new_fd, snapshot->path))
		snapshot->has_failed = true;
	if (snapshot->is_restored)
		snapshots_forget_failures(snapshot->path);
	else if (snapshot->has_failed && snapshot->path)
		snapshots_add_failure(snapshot->path);
	snapshot->has_failed = false;
	close_fd(&snapshot->new_fd);
}
