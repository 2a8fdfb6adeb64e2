#include "client/vm.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>

#include "base/io.h"
#include "protocol/attempts.h"
#include "protocol/task/streams.h"
#include "protocol/vms.h"

enum {
	POLL_MS = 50,
	STOP_PATIENCE_MS = 90000, /* beyond all of a supervisor's own deadlines */
};

json_t *client_status(const char *name)
{
	AUTO_CLOSE int fd =
		connection_open(name, (struct control_header){ .kind = CONTROL_STATUS }, -1);
	char text[64 * KIB];

	if (fd < 0)
		return NULL;
	if (!connection_await(fd))
		return json_pack("{ss ss}", "name", name, "state", "suspended");

	ssize_t size = recv(fd, text, sizeof(text), 0);

	return size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
}

static char *list_stopped(const char *name, json_t *vms)
{
	AUTO_JSON *record = NULL, *state = NULL;
	char *problem =
		vms_read(name, "vm.json", &record) ?: vms_read(name, "state/state.json", &state);

	if (!problem)
		json_array_append_new(vms,
				      json_pack("{ss ss sb ss ss? ss sI sI s[] s[]}", "name", name,
						"state", "stopped", "long_lived", true, "workspace",
						json_get_text(record, "workspace"), "copy",
						attempts_exists(name) ? name : NULL, "image",
						json_get_text(state, "image"), "born",
						json_integer_value(json_object_get(state, "born")),
						"reset_at", (json_int_t)vms_find_reset(state),
						"ports", "tasks"));
	return problem;
}

char *client_list(json_t *vms)
{
	AUTO_STRINGS struct strings names = {}, running = {};
	char *problem = NULL;

	vms_list(&names);
	control_list(&running);
	for (size_t i = 0; i < running.count; i++)
		strings_add_once(&names, running.items[i]);
	for (size_t i = 0; i < names.count && !problem; i++) {
		json_t *status = client_status(names.items[i]);

		if (status)
			json_array_append_new(vms, status);
		else if (vms_exists(names.items[i]))
			problem = list_stopped(names.items[i], vms);
	}
	return problem;
}

char *client_find_vm(const char *name)
{
	AUTO_JSON *status = client_status(name);
	AUTO_CLOSE int lock = -1;

	return status ? NULL : vms_lock(name, &lock);
}

static bool is_in_state(const json_t *status, const char *state)
{
	return equal(json_get_text(status, "state"), state);
}

/* `*running` is NULL if it does not run, or is about to end. */
static char *await_running(const char *name, json_t **running)
{
	*running = NULL;
	for (;; poll(NULL, 0, POLL_MS)) {
		AUTO_JSON *status = client_status(name);

		if (is_in_state(status, "suspended"))
			return xformat("%s does not answer; if its hutch is suspended, resume it",
				       name);
		if (is_in_state(status, "running"))
			*running = json_incref(status);
		if (!is_in_state(status, "starting"))
			return NULL;
	}
}

/* It outlives this process, and has nothing of it but the environment. Returns 0 or an errno. */
static int execute_supervisor(const char *name, int messages_fd)
{
	char *const argv[] = { "hutch", "start", VM_SUPERVISOR_FLAG, (char *)name, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);

	int error =
		posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID)
			?: posix_spawn_file_actions_addchdir_np(&actions, "/")
			?: posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO)
			?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0)
			?: posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO)
			?: posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1)
			?: posix_spawn(NULL, "/proc/self/exe", &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* The supervisor closes the pipe once its VM is up, or by exiting. */
static char *start_supervisor(const char *name, int messages_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return xformat("cannot start %s: %m", name);

	AUTO_CLOSE int messages = ends[0];
	int error = execute_supervisor(name, ends[1]);

	close(ends[1]);
	if (error)
		return xformat("cannot start %s: %s", name, strerror(error));
	streams_copy(messages, messages_fd);
	return NULL;
}

/* The supervisor of a command that was killed may still be on its way up. It holds the VM. */
char *client_start(const char *name, int messages_fd, json_t **status)
{
	char *problem;

	while (!(problem = await_running(name, status)) && !*status && vms_is_held(name))
		poll(NULL, 0, POLL_MS);
	if (!problem && !*status)
		problem = start_supervisor(name, messages_fd) ?: await_running(name, status);
	return problem || *status ? problem : xformat("%s did not start", name);
}

char *client_reach(const char *name, int messages_fd, json_t **status)
{
	char *problem = await_running(name, status);
	AUTO_CLOSE int lock = -1;

	if (problem || *status)
		return problem;
	return vms_lock(name, &lock) ?: client_start(name, messages_fd, status);
}

static enum client_stop stop_once(const char *name, int report_fd)
{
	AUTO_CLOSE int fd =
		connection_open(name, (struct control_header){ .kind = CONTROL_STOP }, report_fd);
	int64_t deadline = now_ms() + STOP_PATIENCE_MS;
	struct ucred peer;

	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return CLIENT_WAS_NOT_RUNNING;
	/* Notices, of whatever version, are passed over. */
	while (poll(&(struct pollfd){ fd, POLLIN }, 1, (int)MAX(deadline - now_ms(), 0)) > 0)
		if (recv(fd, &(char){ 0 }, 1, 0) <= 0)
			return CLIENT_STOPPED;
	if (peer.pid > 0)
		kill(peer.pid, SIGKILL);
	return CLIENT_KILLED;
}

enum client_stop client_stop(const char *name, int report_fd)
{
	enum client_stop worst = stop_once(name, report_fd);

	for (; vms_is_name(name) && vms_is_held(name); poll(NULL, 0, POLL_MS)) {
		enum client_stop result = stop_once(name, report_fd);

		worst = MAX(worst, result);
	}
	return worst;
}

char *client_update(const char *name, struct control_request *changes,
		    const struct client_listener *listener)
{
	struct control_reply reply;
	AUTO_CLOSE int fd = -1;

	changes->header.kind = CONTROL_UPDATE;
	return connection_request(name, changes, listener, &reply, &fd);
}

void client_add_writable(const json_t *status, struct strings *writable)
{
	const json_t *folder;
	size_t i;

	json_array_foreach(json_object_get(status, "writable"), i, folder)
		if (json_is_string(folder))
			strings_add_once(writable, json_string_value(folder));
}
