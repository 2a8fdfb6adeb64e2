#include "supervisor/snapshot.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/log.h"
#include "images/snapshots.h"
#include "supervisor/working_set.h"

enum {
	FAILURE_LIMIT = 2
};

/* The fault is then taken to be the host's. */
static bool is_given_up(const struct snapshot_file *snapshot)
{
	return snapshots_failures(snapshot->path) + (snapshot->has_failed ? 1 : 0) >= FAILURE_LIMIT;
}

/* On a disk that lasts, dockerd has state, and can start only once the guest has that. */
static bool holds_docker(const struct policy *policy, const struct machine *machine)
{
	return policy->docker && machine->boot.disk == GUEST_DISK_SCRATCH;
}

static char *find_path(const struct policy *policy, const struct vm_settings *settings,
		       uint64_t disk_size)
{
	const struct machine *machine = &settings->machine;
	AUTO_FREE char *line = machine_command_line(machine);
	AUTO_FREE char *shape =
		xformat(" %u %ju %ju %d %d %s", machine->cpus, (uintmax_t)machine->memory,
			(uintmax_t)disk_size, machine->host_trusts_tsc,
			holds_docker(policy, machine), line);
	AUTO_STRINGS struct strings files = {};

	strings_add(&files, machine->kernel);
	FOR_EACH(image, settings->images)
		if (**image)
			strings_add(&files, *image);
	return snapshots_path(&files, shape);
}

void snapshot_choose(struct snapshot_file *snapshot, const struct policy *policy,
		     uint64_t disk_size, struct spawn *vm, struct vm_settings *settings)
{
	struct machine *machine = &settings->machine;

	snapshot->path = policy->no_snapshot ? NULL : find_path(policy, settings, disk_size);
	if (!snapshot->path)
		return;

	int fd = snapshots_open(snapshot->path);

	snapshot->is_restored = fd >= 0;
	if (fd < 0 && !is_given_up(snapshot))
		snapshot->new_fd = snapshots_create();
	machine->boot.is_saved = snapshot->new_fd >= 0;
	if (machine->boot.is_saved && holds_docker(policy, machine))
		machine->boot.docker_ms = policy->boot_timeout_ms / 2;
	if (machine->boot.is_saved)
		fd = fcntl(snapshot->new_fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return;
	settings->snapshot = machine->boot.is_saved ? SNAPSHOT_SAVE : SNAPSHOT_RESTORE;
	settings->snapshot_fd = spawn_give(vm, fd);
	if (!snapshot->is_restored)
		return;
	settings->working_set_fd = snapshots_open_working_set(snapshot->path);
	snapshot->lacks_working_set = settings->working_set_fd < 0;
	if (!snapshot->lacks_working_set)
		spawn_give(vm, settings->working_set_fd);
}

void snapshot_note_working_set(struct snapshot_file *snapshot, pid_t vm)
{
	AUTO_BUFFER struct buffer uses = {};

	if (snapshot->lacks_working_set && working_set_read(vm, snapshot->path, &uses))
		snapshots_keep_working_set(snapshot->path, &uses);
	snapshot->lacks_working_set = false;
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
