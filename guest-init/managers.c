/*
 * Stand-ins for pnpm, Yarn, Bun, Deno and corepack, at the end of PATH. Each has npm fetch the
 * version that suits the project into the user's cache, and then becomes it.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/json.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"

#define FOLDER GUEST_TOOLS "/managers"
#define RANGE_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz.^~<>=*|- "

static const struct manager {
	const char *name; /* of its package too */
	const char *other_command;
	const char *lockfile;
	const char *usual; /* a version that runs on the default image's Node */
} managers[] = {
	{ "pnpm", "pnpx", "pnpm-lock.yaml", "10" }, { "yarn", "yarnpkg", "yarn.lock", "1" },
	{ "bun", "bunx", NULL, "latest" },	    { "deno", NULL, NULL, "latest" },
	{ "corepack", NULL, NULL, "0.34" },
};

/* The first whose mark is near the top of the lockfile tells which version wrote that. */
static const struct {
	const char *lockfile, *mark, *version;
} formats[] = {
	{ "pnpm-lock.yaml", "---\nlockfileVersion:", "latest" },
	{ "pnpm-lock.yaml", "lockfileVersion: 5.4", "7" },
	{ "pnpm-lock.yaml", "lockfileVersion: 5", "6" },
	{ "pnpm-lock.yaml", "lockfileVersion: '6", "8" },
	{ "yarn.lock", "__metadata:\n  version: 4\n", "2" },
	{ "yarn.lock", "__metadata:\n  version: 5\n", "3" },
	{ "yarn.lock", "__metadata:\n  version: 6\n", "3" },
	{ "yarn.lock", "__metadata:\n  version: 8\n", "4.13" },
	{ "yarn.lock", "__metadata:\n", "4" },
};

/* Without the hash that may follow it. NULL if it is no version or range, as a URL is not. */
static char *clean_version(const char *text)
{
	size_t length = text ? strspn(text, RANGE_CHARACTERS) : 0;

	return length > 0 && strchr("+", text[length]) ? xstrndup(text, length) : NULL;
}

static char *read_named_version(const struct manager *manager, const json_t *package)
{
	const char *named = after_prefix(json_get_text(package, "packageManager"), manager->name);
	const json_t *engine =
		json_object_get(json_object_get(package, "devEngines"), "packageManager");
	const char *range = json_get_text(json_object_get(package, "engines"), manager->name);

	if (named && *named == '@')
		return clean_version(named + 1);
	if (equal(json_get_text(engine, "name"), manager->name))
		return clean_version(json_get_text(engine, "version"));
	/* A range with no upper end says less than the lockfile. */
	return strpbrk(range, "0123456789") && (!strchr(range, '>') || strchr(range, '<'))
		       ? clean_version(range)
		       : NULL;
}

/* NULL if this folder has no lockfile of the manager's. */
static const char *read_lockfile_version(const struct manager *manager, const char *folder)
{
	AUTO_FREE char *path = path_join(folder, manager->lockfile ?: "");
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char top[KIB] = {}, *end = top;

	if (!manager->lockfile || read(fd, top, sizeof(top) - 1) < 0)
		return NULL;
	for (const char *c = top; *c; c++)
		if (*c != '\r')
			*end++ = *c;
	*end = '\0';
	FOR_EACH(format, formats)
		if (equal(format->lockfile, manager->lockfile) && strstr(top, format->mark))
			return format->version;
	return manager->usual;
}

/* What the nearest package.json names, or else what suits the nearest lockfile. To be freed. */
static char *choose_version(const struct manager *manager)
{
	AUTO_FREE char *folder = getcwd(NULL, 0);
	const char *suited = NULL;

	for (char *slash; folder && (slash = strrchr(folder, '/')); *slash = '\0') {
		AUTO_FREE char *path = path_join(folder, "package.json");
		AUTO_BUFFER struct buffer text = {};
		AUTO_JSON *package =
			read_plain_file(path, 16 * MIB, &text)
				? json_loads(after_prefix(text.data, "\xef\xbb\xbf") ?: text.data,
					     0, NULL)
				: NULL;
		char *named = read_named_version(manager, package);

		if (named)
			return named;
		suited = suited ?: read_lockfile_version(manager, folder);
	}
	return xstrdup(suited ?: manager->usual);
}

static const char *choose_package(const struct manager *manager, const char *version)
{
	long major = strtol(version + strcspn(version, "0123456789"), NULL, 10);

	return equal(manager->name, "yarn") && major >= 2 ? "@yarnpkg/cli-dist" : manager->name;
}

/* A global installation takes no settings from the project, and leaves nothing there. */
static bool run_npm(const char *package, const char *version, const char *prefix)
{
	AUTO_FREE char *wanted = xformat("%s@%s", package, version);
	AUTO_FREE char *scripts = xformat("--allow-scripts=%s", package);
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execlp("npm", "npm", "install", "--global", "--prefix", prefix, "--loglevel=error",
		       "--no-audit", "--no-fund", "--no-update-notifier", "--no-ignore-scripts",
		       scripts, wanted, NULL);
		die("cannot run npm: %m");
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/*
 * Yarn 1 fetches each URL in its lockfile as it stands, and those name the public registry. One
 * added statement makes it take them from the configured registry, as npm does.
 */
static void make_yarn_follow_mirror(const char *prefix)
{
	AUTO_FREE char *path = xformat("%s/lib/node_modules/yarn/lib/cli.js", prefix);
	AUTO_BUFFER struct buffer script = {};
	const char *at = read_file(path, 16 * MIB, &script)
				 ? strstr(script.data, "var resolved = pathname;")
				 : NULL;

	if (!at || !strstr(script.data, "REGEX_REGISTRY_ENFORCED_HTTPS ="))
		return;

	AUTO_FREE char *changed =
		xformat("%.*spathname = pathname.replace(REGEX_REGISTRY_ENFORCED_HTTPS, ''); %s",
			(int)(at - script.data), script.data, at);

	if (!write_file(path, changed, strlen(changed), 0644))
		die("cannot write %s: %m", path);
}

/* Another process may be fetching the same, or have been killed half way. */
static bool fetch(const char *package, const char *version, const char *prefix)
{
	AUTO_FREE char *mark = xformat("%s/complete", prefix);
	AUTO_CLOSE int lock =
		make_folders(prefix, 0755) ? open(prefix, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (lock < 0 || flock(lock, LOCK_EX) < 0)
		die("cannot create %s: %m", prefix);
	if (access(mark, F_OK) == 0)
		return true;
	say("fetching %s@%s, which the guest lacks", package, version);
	if (!run_npm(package, version, prefix))
		return false;
	make_yarn_follow_mirror(prefix);
	return write_file(mark, "", 0, 0644);
}

NORETURN static void become(const struct manager *manager, const char *command, char **argv)
{
	AUTO_FREE char *version = choose_version(manager);
	const char *package = choose_package(manager, version);
	AUTO_FREE char *prefix = xformat("%s/.cache/hutch/%s@%s", getenv("HOME") ?: GUEST_HOME,
					 manager->name, version);
	AUTO_FREE char *program = xformat("%s/bin/%s", prefix, command);
	AUTO_FREE char *path = xformat("%s/bin:%s", prefix, getenv("PATH") ?: "");

	if (!fetch(package, version, prefix)) {
		say("could not fetch %s@%s; the guest needs the npm registry: --allow @npm",
		    package, version);
		exit(EXIT_NOT_FOUND);
	}
	/* 'corepack enable' writes beside the corepack that is on PATH. */
	if (equal(command, "corepack"))
		setenv("PATH", path, true);
	argv[0] = program;
	execv(program, argv);
	die("cannot execute %s: %m", program);
}

void managers_dispatch(char **argv)
{
	const char *command = program_invocation_short_name;

	FOR_EACH(manager, managers)
		if (equal(command, manager->name) || equal(command, manager->other_command ?: "/"))
			become(manager, command, argv);
}

static void add_command(const char *name)
{
	AUTO_FREE char *path = path_join(FOLDER, name);

	if (!make_folders(FOLDER, 0755) || symlink("../init", path) < 0)
		die("cannot create %s: %m", path);
}

void managers_install(void)
{
	FOR_EACH(manager, managers) {
		add_command(manager->name);
		if (manager->other_command)
			add_command(manager->other_command);
	}
}

/* Without npm they could not work, and a script that looks for them must not find them. */
void managers_extend_path(void)
{
	AUTO_FREE char *path = xformat("%s:" FOLDER, getenv("PATH") ?: "");
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, path, ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *npm = xformat("%s/npm", folders.items[i]);

		if (access(npm, X_OK) == 0) {
			setenv("PATH", path, true);
			return;
		}
	}
}
