#include "client/vm.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>

#include "base/io.h"
#include "client/first_release.h"
#include "protocol/attempts.h"
#include "protocol/presence.h"
#include "protocol/task/streams.h"
#include "protocol/vms.h"

enum {
	POLL_MS = 50
};

json_t *client_find_supervisor(const char *name)
{
	return presence_read(name) ?: first_release_find(name);
}

/* By a signal, so that there is no answer to wait for. */
static bool is_frozen(const json_t *presence)
{
	AUTO_FREE char *path =
		xformat("/proc/%lld/status", json_integer_value(json_object_get(presence, "pid")));
	AUTO_BUFFER struct buffer text = {};

	return read_file(path, MIB, &text) && strstr(text.data, "\nState:\tT");
}

/* Its ports and tasks are not known. */
static json_t *describe_silent(const char *name, json_t *presence, bool has_socket)
{
	json_t *status = json_incref(presence) ?: json_object();
	AUTO_FREE char *problem = has_socket
					  ? xformat("%s does not answer; if its hutch is "
						    "suspended, resume it, or run 'hutch stop %s'",
						    name, name)
					  : xformat("%s runs, but its control socket is gone; run "
						    "'hutch stop %s', and start it again",
						    name, name);

	json_object_update_new(status, json_pack("{ss ss ss s[] s[]}", "name", name, "state",
						 has_socket ? "suspended" : "unreachable",
						 "problem", problem, "ports", "tasks"));
	return status;
}

json_t *client_status(const char *name)
{
	AUTO_JSON *presence = client_find_supervisor(name);

	if (presence && is_frozen(presence))
		return describe_silent(name, presence, true);

	AUTO_CLOSE int fd =
		connection_open(name, (struct control_header){ .kind = CONTROL_STATUS }, -1);
	bool has_socket = fd >= 0 || errno == EAGAIN;
	char text[64 * KIB];

	/* It was there before and after, so it was neither starting nor ending. */
	if (fd < 0) {
		AUTO_JSON *later = client_find_supervisor(name);

		return json_equal(presence, later) ? describe_silent(name, presence, has_socket)
						   : NULL;
	}
	if (!connection_await(fd))
		return describe_silent(name, presence, true);

	ssize_t size = recv(fd, text, sizeof(text), 0);

	return size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
}

static json_t *describe_stopped(const char *name)
{
	AUTO_JSON *record = NULL, *state = NULL;
	AUTO_FREE char *problem =
		vms_read(name, "vm.json", &record) ?: vms_read(name, "state/state.json", &state);

	return json_pack("{ss ss sb ss ss? ss sI sI s[] s[] so*}", "name", name, "state",
			 problem ? "unreadable" : "stopped", "long_lived", true, "workspace",
			 json_get_text(record, "workspace"), "copy",
			 attempts_exists(name) ? name : NULL, "image",
			 json_get_text(state, "image"), "born",
			 json_integer_value(json_object_get(state, "born")), "reset_at",
			 (json_int_t)vms_find_reset(state), "ports", "tasks", "problem",
			 problem ? json_escaped(problem) : NULL);
}

void client_list_names(struct strings *names)
{
	AUTO_STRINGS struct strings running = {};

	vms_list(names);
	control_list(&running);
	for (size_t i = 0; i < running.count; i++)
		strings_add_once(names, running.items[i]);
	presence_list(names);
}

void client_list(json_t *vms)
{
	AUTO_STRINGS struct strings names = {};

	client_list_names(&names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		json_t *status = client_status(name)
					 ?: vms_exists(name) ? describe_stopped(name)
							     : NULL;

		if (status)
			json_array_append_new(vms, status);
	}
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

		if (*json_get_text(status, "problem"))
			return xstrdup(json_get_text(status, "problem"));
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

char *client_update(const char *name, struct control_request *changes,
		    const struct client_listener *listener)
{
	struct control_reply reply;
	AUTO_CLOSE int fd = -1;

	changes->header.kind = CONTROL_UPDATE;
	return connection_request(name, changes, listener, &reply, &fd);
}

char *client_policy(const char *name, json_t **description)
{
	const struct control_request request = { { .kind = CONTROL_POLICY } };
	struct control_reply reply;
	AUTO_CLOSE int fd = -1;
	int files[PASSED_FD_LIMIT];
	char *problem = connection_request(name, &request, NULL, &reply, &fd);

	*description = NULL;
	if (!problem && connection_await(fd)) {
		AUTO_BUFFER struct buffer text = {};

		receive_with_fds(fd, &(char){ 0 }, 1, files);
		if (read_to_end(files[0], 64 * MIB, &text))
			*description = json_loads(text.data, 0, NULL);
		close_passed_fds(files);
	}
	return problem || *description ? problem
				       : xformat("%s did not send its policy; try again", name);
}

void client_add_writable(const json_t *status, struct strings *writable)
{
	const json_t *folder;
	size_t i;

	json_array_foreach(json_object_get(status, "writable"), i, folder)
		if (json_is_string(folder))
			strings_add_once(writable, json_string_value(folder));
}
