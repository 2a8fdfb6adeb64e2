#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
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
	uint64_t numbers[4];

	strings_add_split(&words, getenv(GUEST_BOOT_VARIABLE) ?: "", ",");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (i >= words.count || !text_to_number(words.items[i], UINT32_MAX, &numbers[i]))
			die("the kernel's command line is not hutch's");
	return (struct guest_boot){ (uint32_t)numbers[0], (uint32_t)numbers[1],
				    (uint32_t)numbers[2], (uint32_t)numbers[3] };
}

/* All that is the same for every task. It runs nothing from the image. */
static void bring_up(const struct guest_boot *boot)
{
	mount_root(boot->disk);
	system_set_up_network();
	system_open_devices();
	system_add_user(boot->uid, boot->gid);
	tools_install();
	variables_keep_path_at_login();
	if (boot->is_saved)
		system_warm_caches();
}

/* The shares come after all that writes files, so that none of it can write into them. */
static void prepare(struct task *task, enum guest_disk disk)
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
		docker_start(task);
}

/* A process writes its mapped pages back as it exits. The sync waits for the last of them. */
static void end_all(struct session *session, enum guest_disk disk)
{
	AUTO_CLOSE int workspace =
		open(session->task->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	kill(-1, SIGKILL);
	session_reap(session, 0);
	syncfs(workspace);
	if (disk != GUEST_DISK_SCRATCH)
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
	bring_up(&boot);
	session_connect(session, 0, streams);
	if (!settings_receive(&task, &session->control))
		die("the host has gone");
	prepare(&task, boot.disk);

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
	end_all(session, boot.disk);
	session_finish(session);
	for (;;)
		pause();
}
