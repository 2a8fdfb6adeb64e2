/* The runc that gives each container the guest's authorities. */
#include <jansson.h>

#include "base/log.h"
#include "guest-init/init.h"

/* A mount there leaves no trace in a built image, since a container's /dev is a tmpfs. */
#define INSIDE "/dev/hutch"

void runc_prepare(void)
{
	static const char apt[] = "Acquire::https::CaInfo \"" INSIDE "/ca.crt\";\n";
	static const char wget[] = "ca_certificate = " INSIDE "/ca.crt\n";

	system_put_file(GUEST_TRUST_FOLDER "/apt.conf", apt, strlen(apt));
	system_put_file(GUEST_TRUST_FOLDER "/wgetrc", wget, strlen(wget));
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
