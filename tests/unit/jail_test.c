/* A child that does what a taken-over process would try, against things that this test sets up. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "tests/unit/support.h"

struct probe {
	bool jailed;
	pid_t parent;
	char folder[PATH_MAX];
};

static void attempt(const char *name, long result)
{
	if (result >= 0) {
		write_all(STDOUT_FILENO, name, strlen(name));
		write_all(STDOUT_FILENO, " ", 1);
	}
}

/* The filter allows all but mkdir, so that each other layer has to hold by itself. */
NORETURN static void probe_main(void)
{
	static const struct jail_call calls[] = {
		JAIL_ALLOW(openat), JAIL_ALLOW(chmod), JAIL_ALLOW(socket),	JAIL_ALLOW(connect),
		JAIL_ALLOW(kill),   JAIL_ALLOW(mount), JAIL_ALLOW(sigaltstack), JAIL_END,
	};
	const struct probe *probe = spawn_read_settings(sizeof(*probe));
	const char *root = probe->jailed ? "" : probe->folder;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct jail jail;

	if (probe->jailed) {
		jail_begin(&jail);
		jail_bind(&jail, xformat("%s/shared", probe->folder), "shared", JAIL_WRITE);
		jail_bind(&jail, xformat("%s/image", probe->folder), "image", JAIL_READ);
		jail_enter(&jail);
		jail_lock(&jail,
			  &(struct jail_privileges){
				  .calls = (const struct jail_call *const[]){ calls, NULL } });
	}
	snprintf(address.sun_path, sizeof(address.sun_path), "%.90s/socket", probe->folder);
	attempt("write-shared", open(xformat("%s/shared/new", root), O_WRONLY | O_CREAT, 0644));
	attempt("read-image", open(xformat("%s/image", root), O_RDONLY));
	attempt("write-image", open(xformat("%s/image", root), O_WRONLY));
	attempt("chmod-image", chmod(xformat("%s/image", root), 0644));
	attempt("read-canary", open(xformat("%s/canary", probe->folder), O_RDONLY));
	attempt("climb", open(xformat("%s/shared/../canary", root), O_RDONLY));
	attempt("connect", connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address,
				   sizeof(address)));
	attempt("mkdir", mkdir(xformat("%s/shared/folder", root), 0755));
	attempt("mount", mount("none", xformat("%s/shared", root), "tmpfs", 0, NULL));
	attempt("see-parent", kill(probe->parent, 0));
	_exit(0);
}

static void assert_probe_can(const char *folder, bool jailed, const char *expected)
{
	struct probe probe = { .jailed = jailed, .parent = getpid() };
	struct spawn spawn = { .name = "probe",
			       .settings = &probe,
			       .settings_size = sizeof(probe) };
	AUTO_BUFFER struct buffer output = {};
	int status;

	snprintf(probe.folder, sizeof(probe.folder), "%s", folder);

	struct child child = spawn_child(&spawn);

	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	assert_true(read_to_end(child.output_fd, MIB, &output));
	assert_string_equal(output.data, expected);
	assert_int_equal(status, 0);
	close(child.output_fd);
	close(child.report_fd);
}

static void a_jailed_child_reaches_only_what_was_bound(void **state)
{
	const struct sockaddr_un address = { AF_UNIX, "socket" };
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	put_text("canary", "");
	put_text("image", "");
	put_text("shared/file", "");
	assert_int_equal(bind(listener, (const struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 2), 0);

	assert_probe_can(*state, true, "write-shared read-image ");
	assert_true(exists("shared/new"));
	assert_false(exists("shared/folder"));
	assert_probe_can(*state, false,
			 "write-shared read-image write-image chmod-image read-canary climb "
			 "connect mkdir mount ");
}

int main(int argc UNUSED, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_jailed_child_reaches_only_what_was_bound),
	};

	if (equal(argv[0], "probe"))
		probe_main();
	spawn_reserve_fds();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
