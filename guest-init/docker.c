/* Starting dockerd, and the runc that gives each container the guest's authorities. */
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

#define LOG "/run/dockerd.log"
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* A mount there leaves no trace in a built image, since a container's /dev is a tmpfs. */
#define INSIDE "/dev/hutch"

NORETURN static void become_dockerd(void)
{
	const struct rlimit files = { 1048576, 1048576 };
	int log = open(LOG, O_WRONLY | O_CREAT, 0644);

	setsid();
	signal(SIGPIPE, SIG_DFL);
	setrlimit(RLIMIT_NOFILE, &files);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	close_range(3, ~0U, 0);
	setenv("PATH", GUEST_TOOLS ":" SYSTEM_PATH, true);
	execlp("dockerd", "dockerd", "--group", GUEST_USER, "--log-level", "warn", NULL);
	die("--docker needs an image that has dockerd, as the default one does: %m");
}

/* dockerd listens at once, and answers when it is ready. */
static bool is_ready(void)
{
	static const char ping[] = "GET /_ping HTTP/1.0\r\n\r\n";
	const struct sockaddr_un address = { AF_UNIX, "/run/docker.sock" };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
	       write_all(fd, ping, strlen(ping)) && read_all(fd, &(char){ 0 }, 1);
}

void docker_start(void)
{
	static const char apt[] = "Acquire::https::CaInfo \"" INSIDE "/ca.crt\";\n";
	static const char wget[] = "ca_certificate = " INSIDE "/ca.crt\n";
	AUTO_BUFFER struct buffer log = {};

	/* Its layers are overlays, which cannot have the root's overlay beneath them. */
	mount_from_disk("docker", "/var/lib/docker");
	mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL);
	system_put_file(GUEST_TRUST_FOLDER "/apt.conf", apt, strlen(apt));
	system_put_file(GUEST_TRUST_FOLDER "/wgetrc", wget, strlen(wget));

	pid_t pid = fork();

	if (pid == 0)
		become_dockerd();
	while (!is_ready()) {
		poll(NULL, 0, 50);
		if (waitpid(pid, NULL, WNOHANG) == 0)
			continue;
		read_file(LOG, MIB, &log);
		die("dockerd did not start: %s", log.data + log.size - MIN(log.size, 250));
	}
}

static void add_variable(json_t *environment, const char *name, const char *value)
{
	const json_t *variable;
	size_t i;

	json_array_foreach(environment, i, variable) {
		const char *rest = after_prefix(json_string_value(variable) ?: "", name);

		if (rest && *rest == '=')
			return;
	}
	json_array_append_new(environment, json_sprintf("%s=%s", name, value));
}

/* `path` holds a container's configuration, or only a process for one that is running. */
static void add_trust(const char *path)
{
	static const char *const names[] = { GUEST_CA_VARIABLES };
	json_t *root = json_load_file(path, 0, NULL);
	json_t *environment = json_object_get(json_object_get(root, "process") ?: root, "env");

	if (!root || access(GUEST_TRUST_FOLDER "/ca.crt", F_OK) < 0)
		return;
	FOR_EACH(name, names)
		add_variable(environment, *name, INSIDE "/ca.crt");
	add_variable(environment, "JAVA_TOOL_OPTIONS",
		     JAVA_TRUST_OPTION INSIDE GUEST_KEYSTORE_NAME);
	add_variable(environment, "APT_CONFIG", INSIDE "/apt.conf");
	add_variable(environment, "SYSTEM_WGETRC", INSIDE "/wgetrc");
	json_array_append_new(json_object_get(root, "mounts"),
			      json_pack("{ss ss ss s[ss]}", "destination", INSIDE, "type", "bind",
					"source", GUEST_TRUST_FOLDER, "options", "rbind", "ro"));
	if (json_dump_file(root, path, 0) < 0)
		die("cannot write %s: %m", path);
}

int runc_main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i++) {
		AUTO_FREE char *configuration = xformat("%s/config.json", argv[i + 1]);

		if (equal(argv[i], "--bundle"))
			add_trust(configuration);
		if (equal(argv[i], "--process"))
			add_trust(argv[i + 1]);
	}
	setenv("PATH", SYSTEM_PATH, true);
	execvp("runc", argv);
	die("cannot execute runc: %m");
}
