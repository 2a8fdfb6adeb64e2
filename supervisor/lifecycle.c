#include "supervisor/lifecycle.h"

#include <fcntl.h>

#include <linux/close_range.h>
#include <poll.h>
#include <signal.h>

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "images/scratch.h"
#include "policy/options.h"
#include "protocol/control.h"
#include "protocol/task/streams.h"
#include "protocol/vms.h"
#include "supervisor/agent/install.h"
#include "supervisor/configure.h"
#include "supervisor/image_source.h"

enum {
	POLL_MS = 50,
	STOP_PATIENCE_MS = 90000, /* beyond all of a supervisor's own deadlines */
};

struct boot *lifecycle_configure(const char *name, const json_t *record)
{
	const char *workspace = json_get_text(record, "workspace");
	struct boot *boot = xalloc(sizeof(*boot));
	AUTO_STRINGS struct strings options = {};
	const json_t *option;
	size_t i;

	/* Each is stored as --KEY=VALUE. */
	json_array_foreach(json_object_get(record, "options"), i, option)
		strings_add(&options, after_prefix(json_string_value(option) ?: "", "--") ?: "");
	options_add(&options, "workspace", workspace);
	configure(&boot->policy, &boot->npm, &options, NULL);
	if (!equal(boot->policy.workspace, workspace))
		die("the workspace of %s, %s, now leads to %s; put it back, or create the VM anew",
		    name, workspace, boot->policy.workspace);
	boot->name = name;
	return boot;
}

static void run_script(struct boot *boot, const char *folder, const char *seed)
{
	AUTO_FREE char *path = vms_path(boot->name, "setup"), *disk = xformat("%s/disk", folder);
	struct boot step = *boot;

	if (!read_file(path, MIB, &step.script) && errno == ENOENT)
		return;
	if (!step.script.data)
		die("cannot read %s: %m", path);
	step.disk = disk;
	step.seed = seed;
	strings_add(&step.command, BOOT_SCRIPT_PATH);

	int status = boot_run_step(&step, STDERR_FILENO, 0);

	if (status == 0)
		return;
	disk_remove(folder);
	die("the set-up script of %s ended with status %d, so the VM has no disk yet", boot->name,
	    status);
}

/* The image is kept with the disk, which is an overlay on just that one. */
static void make_state(struct boot *boot)
{
	AUTO_FREE char *folder = vms_path(boot->name, "state.new"),
		       *place = vms_path(boot->name, "state");
	AUTO_FREE char *disk = xformat("%s/disk", folder), *seed = digest_random();

	vms_destroy_state(boot->name);
	agent_open(boot);
	image_open(&boot->policy, &boot->image);
	if (mkdir(folder, 0700) < 0)
		die("cannot create %s: %m", folder);
	store_copy(&boot->image, folder);
	scratch_create_lasting(&boot->policy.writable, disk, boot->policy.disk);
	run_script(boot, folder, seed);

	AUTO_JSON *state =
		json_pack("{sI sI ss ss ss}", "born", (json_int_t)time(NULL), "reset_every_ms",
			  (json_int_t)boot->policy.reset_every_ms, "seed", seed, "image",
			  boot->policy.image ?: IMAGE_DEFAULT_NAME, "image_id", boot->image.id);

	vms_write(boot->name, "state.new/state.json", state);
	if (!disk_commit(folder, place))
		die("cannot write %s: %m", place);
}

void lifecycle_prepare(struct boot *boot)
{
	AUTO_JSON *state = vms_read(boot->name, "state/state.json");
	AUTO_JSON *every = json_integer((json_int_t)boot->policy.reset_every_ms);
	bool changed = state && !json_equal(every, json_object_get(state, "reset_every_ms"));

	json_object_set(state, "reset_every_ms", every);

	bool overdue = vms_find_reset(state) && time(NULL) >= vms_find_reset(state);

	if (overdue && !boot->policy.quiet)
		say("%s is past its reset, so it starts on a new disk", boot->name);
	if (!state || overdue)
		make_state(boot);
	else if (changed)
		vms_write(boot->name, "state/state.json", state);
}

int lifecycle_run(const char *name, bool detaches)
{
	AUTO_CLOSE int hold UNUSED = vms_hold(name);
	AUTO_JSON *record = vms_read(name, "vm.json");
	AUTO_FREE char *folder = vms_path(name, "state");
	struct boot *boot = lifecycle_configure(name, record);

	lifecycle_prepare(boot);
	agent_open(boot);

	json_t *state = vms_read(name, "state/state.json");

	store_load(folder, &boot->image);
	boot->policy.image = xstrdup(json_get_text(state, "image"));
	boot->disk = xformat("%s/disk", folder);
	boot->seed = json_get_text(state, "seed");
	boot->born = json_integer_value(json_object_get(state, "born"));
	boot->reset_at = vms_find_reset(state);
	boot->detaches = detaches;

	int status = boot_run(boot);

	if (boot->reset_at && time(NULL) >= boot->reset_at)
		vms_destroy_state(name);
	return status;
}

/* It outlives this process, and has nothing of it but the environment. */
NORETURN static void become_supervisor(const char *name, int messages)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (setsid() >= 0 && chdir("/") == 0 && dup2(null, STDIN_FILENO) >= 0 &&
	    dup2(null, STDOUT_FILENO) >= 0 && dup2(messages, STDERR_FILENO) >= 0 &&
	    close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
		execv("/proc/self/exe",
		      (char *[]){ "hutch", "start", "--as-keeper", (char *)name, NULL });
	die("cannot start %s: %m", name);
}

static bool is_in_state(const json_t *status, const char *state)
{
	return equal(json_get_text(status, "state"), state);
}

/* NULL if it does not run, or is about to end. */
static json_t *await_running(const char *name)
{
	for (;; poll(NULL, 0, POLL_MS)) {
		AUTO_JSON *status = control_status(name);

		if (is_in_state(status, "suspended"))
			die("%s does not answer; if its hutch is suspended, resume it", name);
		if (!is_in_state(status, "starting"))
			return is_in_state(status, "running") ? json_incref(status) : NULL;
	}
}

static void spawn_supervisor(const char *name)
{
	int ends[2];

	make_pipe(ends);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start %s: %m", name);
	if (pid == 0)
		become_supervisor(name, ends[1]);
	close(ends[1]);
	streams_copy(ends[0], STDERR_FILENO);
	close(ends[0]);
}

/* The supervisor of a command that was killed may still be on its way up. It has the other lock. */
void lifecycle_start(const char *name)
{
	json_t *status;

	while (!(status = await_running(name)) && vms_is_held(name))
		poll(NULL, 0, POLL_MS);
	if (!status)
		spawn_supervisor(name);
	status = status ?: await_running(name);
	if (!status)
		die("%s did not start", name);
	json_decref(status);
}

json_t *lifecycle_reach(const char *name)
{
	json_t *status = await_running(name);

	if (status)
		return status;

	AUTO_CLOSE int turn UNUSED = vms_take_turn(name, false);

	lifecycle_start(name);
	return control_status(name);
}

/* One that does not answer is killed. Its disk has what the guest had synced. */
static bool stop_once(const char *name)
{
	AUTO_CLOSE int fd =
		control_send(name, (struct control_request){ .kind = CONTROL_STOP }, STDERR_FILENO);
	int64_t deadline = now_ms() + STOP_PATIENCE_MS;
	struct control_reply notice;
	struct ucred peer;

	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return false;
	while (poll(&(struct pollfd){ fd, POLLIN }, 1, (int)MAX(deadline - now_ms(), 0)) > 0)
		if (recv(fd, &notice, sizeof(notice), 0) <= 0)
			return true;
	say("%s does not stop, so it is killed", name);
	if (peer.pid > 0)
		kill(peer.pid, SIGKILL);
	return true;
}

bool lifecycle_stop(const char *name)
{
	bool ran = stop_once(name);

	for (; vms_is_name(name) && vms_is_held(name); poll(NULL, 0, POLL_MS))
		ran |= stop_once(name);
	return ran;
}
