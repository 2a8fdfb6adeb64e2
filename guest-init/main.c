#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "guest-init/init.h"

static void obey(const struct session *session, int shares, const struct message *message)
{
	struct guest_forward forward;
	struct guest_exec request;

	if (message->type == GUEST_HOST_EDIT)
		replay_edit(shares, message);
	else if (message->type == GUEST_FORWARD && message_get(message, &forward, sizeof(forward)))
		forward_to_server(&forward);
	else if (message->type == GUEST_EXEC && message_get(message, &request, sizeof(request)))
		exec_start(session, &request);
	else
		settings_take(session->task, message);
}

static struct guest_boot read_boot(void)
{
	AUTO_STRINGS struct strings words = {};
	struct guest_boot boot;
	uint64_t numbers[sizeof(boot) / sizeof(uint64_t)];

	strings_add_split(&words, getenv(GUEST_BOOT_VARIABLE) ?: "", ",");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (i >= words.count || !text_to_number(words.items[i], UINT64_MAX, &numbers[i]))
			die("the kernel's command line is not hutch's");
	memcpy(&boot, numbers, sizeof(boot));
	return boot;
}

/* What is the same for every task, as far as it needs the disk. It runs nothing from the image. */
static void bring_up_root(const struct guest_boot *boot)
{
	mount_root(boot);
	system_name_hosts();
	system_add_user((uid_t)boot->uid, (gid_t)boot->gid);
	tools_install();
	variables_keep_path_at_login();
}

/* All that comes before the call to the host, and so is in a snapshot. Returns dockerd's keeper, or
 * 0. */
static pid_t bring_up(const struct guest_boot *boot)
{
	mount_system(boot);
	system_set_up_network();
	system_open_devices();
	if (boot->disk == GUEST_DISK_SCRATCH)
		bring_up_root(boot);

	pid_t docker = boot->docker_ms ? docker_start_early((gid_t)boot->gid, boot->docker_ms) : 0;

	if (boot->is_saved)
		system_warm_caches(boot->disk == GUEST_DISK_SCRATCH ? "" : IMAGES "/0");
	return docker;
}

/* A disk that lasts is mounted once a clone has its own random bytes, and knows the time. */
static void receive(struct task *task, struct channel *control, const struct guest_boot *boot)
{
	if (!settings_receive_until(task, control, GUEST_CLOCK))
		die("the host has gone");
	if (boot->disk != GUEST_DISK_SCRATCH)
		bring_up_root(boot);
	if (!settings_receive_until(task, control, GUEST_START))
		die("the host has gone");
}

/* The shares come after all that writes files, so that none of it can write into them. */
static void prepare(struct task *task, enum guest_disk disk, bool docker_runs)
{
	tools_offer_reading(task->start.may_ask);
	if (disk == GUEST_DISK_CACHES)
		caches_mount(task);
	if (disk == GUEST_DISK_LASTING)
		sync();
	mount_shares(task);
	lent_check(task);
	locks_start();

	if (task->start.has_docker)
		mount_make_shared();
	if (task->start.has_docker && !docker_runs)
		docker_start(task->start.gid);
}

/* Starting a program is part of every start. A lasting disk may have any shell, so that has none.
 */
static void pause_for_host(struct task *task, struct channel *control, enum guest_disk disk)
{
	const char *program =
		disk == GUEST_DISK_LASTING ? GUEST_TOOLS "/" GUEST_REFUSALS_COMMAND : "/bin/sh";
	AUTO_BUFFER struct buffer output = {};

	program_run((char *[]){ (char *)program, "-c", ":", NULL }, environ, -1, true, &output);
	message_send(control->fd, GUEST_PAUSE, NULL, 0);
	settings_receive_until(task, control, GUEST_PAUSE);
}

static bool is_only_child(pid_t pid)
{
	AUTO_FREE char *alone = xformat("%d ", pid);
	AUTO_BUFFER struct buffer children = {};

	return read_file("/proc/1/task/1/children", KIB, &children) && equal(children.data, alone);
}

/*
 * A process writes its mapped pages back as it exits. The sync waits for the last of them. A
 * snapshot's dockerd maps nothing of a share, and is slow to end. Its containers are children here.
 */
static void end_all(struct session *session, enum guest_disk disk, pid_t docker)
{
	AUTO_CLOSE int workspace =
		open(session->task->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!docker || !is_only_child(docker)) {
		kill(-1, SIGKILL);
		session_reap(session, 0);
	}
	syncfs(workspace);
	/* A scratch disk may be kept after all, as that of a paused sandbox is. */
	if (disk != GUEST_DISK_SCRATCH || session->task->arguments.count == 0)
		sync();
}

int main(int argc, char **argv)
{
	tools_dispatch(argc, argv);

	struct session *session = xalloc(sizeof(*session));
	const struct guest_boot boot = read_boot();
	struct message message;
	struct task task = {};
	int streams[3];

	signal(SIGPIPE, SIG_IGN);
	umask(022);

	pid_t docker = bring_up(&boot);
	enum guest_disk disk = (enum guest_disk)boot.disk;

	session_connect(session, 0, streams);
	receive(&task, &session->control, &boot);
	prepare(&task, disk, docker > 0);
	if (task.start.pauses)
		pause_for_host(&task, &session->control, disk);

	int shares = replay_open_shares();
	int agent = task.start.has_ssh_agent ? forward_open_ssh_agent(&task) : -1;

	session_begin(session, &task);
	session_join(session, streams, false);
	while (session->status < 0) {
		while (session_next(session, &message))
			obey(session, shares, &message);
		if (session_turn(session, agent))
			forward_to_ssh_agent(agent);
	}
	end_all(session, disk, docker);
	session_finish(session);
	for (;;)
		pause();
}
