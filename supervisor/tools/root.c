#include "supervisor/tools/root.h"

#include <fnmatch.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/path.h"
#include "base/program.h"
#include "protocol/folders.h"
#include "protocol/guest.h"

enum {
	LINK_LIMIT = 40
};

static const struct layout layouts[] = {
	{ "pyvenv.cfg", "bin/python", .is_private = true },
	{ "lib/rustlib", .setting = "PATH=$PATH:~/.cargo/bin" },
	{ "pkg/tool", "src", .setting = "PATH=$PATH:~/go/bin" },
	{ "include/node", .setting = "NPM_CONFIG_PREFIX=" GUEST_HOME "/.local" },
	{ "conda-meta" },
	{ "lib/libjava.so", "conf/logging.properties", "JAVA_HOME" },
	{ "jre/lib/rt.jar", "jre/lib/logging.properties", "JAVA_HOME" },
	{ "bin/m2.conf" },
	{ "lib/gradle-*.jar" },
	{ "lib/python[23].*" },
	{ "lib/pypy3*" },
	{ "lib/ruby", .setting = "GEM_HOME=" GUEST_HOME "/.local" },
	{ "lib/php" },
	{ "host/fxr", .variable = "DOTNET_ROOT" },
	{ "lib/std" },
	{ "share/cmake-*" },
};

/* These are told by where they are. */
static const struct layout npm_package = { .is_private = true }, managed = {};

static bool is_home_or_above(const char *folder, const char *home)
{
	static const char *const parts[] = { ".local/share", ".local/state", ".config", ".cache" };
	AUTO_FREE char *real = path_real(home);

	FOR_EACH(part, parts) {
		AUTO_FREE char *path = path_join(real ?: home, *part);

		if (path_beneath(folder, path))
			return true;
	}
	return false;
}

const char *root_why_too_wide(const char *folder)
{
	static const char *const system_folders[] = {
		"/?(+([!/]))",
		"/@(usr|var)/+([!/])",
		"/usr/local/@(?(s)bin|lib|share|etc)",
		"/usr/lib/*-linux-gnu",
		"/@(proc|sys|dev)/*",
		"/etc/ss[hl]?(/*)",
	};
	AUTO_FREE char *home = folder_home();
	const struct passwd *user = getpwuid(geteuid());

	if (is_home_or_above(folder, home) || (user && is_home_or_above(folder, user->pw_dir)))
		return "it is the home folder, or holds much of it, with its keys and settings";
	FOR_EACH(pattern, system_folders)
		if (fnmatch(*pattern, folder, FNM_EXTMATCH) == 0)
			return "it belongs to the system, and the guest has its own";
	for (enum folder kind = FOLDER_CONFIG; kind <= FOLDER_DATA; kind++) {
		AUTO_FREE char *own = folder_path(kind), *real = path_real(own);

		if (real && (path_beneath(folder, real) || path_beneath(real, folder)))
			return "hutch keeps its policy or state there";
	}
	return NULL;
}

/* A distribution's package has a symlink there, and its parts all over the system. */
static bool has_marker(const char *root, const char *marker)
{
	AUTO_FREE char *whole = path_join(root, marker), *folder = path_folder(whole);
	AUTO_STRINGS struct strings names = {};
	struct stat status;

	if (!strchr(marker, '*'))
		return lstat(whole, &status) == 0 && !S_ISLNK(status.st_mode);
	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++)
		if (fnmatch(path_last_name(marker), names.items[i], 0) == 0)
			return true;
	return false;
}

const struct layout *root_find_layout(const char *folder)
{
	if (root_why_too_wide(folder))
		return NULL;
	FOR_EACH(layout, layouts)
		if (has_marker(folder, layout->marker))
			return layout;
	if (fnmatch("*/@(installs|candidates)/+([!/])/+([!/])", folder, FNM_EXTMATCH) == 0)
		return &managed;
	if (fnmatch("*/node_modules/@([!@]*([!/])|@+([!/])/+([!/]))", folder, FNM_EXTMATCH) == 0)
		return &npm_package;
	return NULL;
}

/* A marker counts for the programs in its folder and in bin, and a place for all beneath it. */
static struct root find_around(const char *program)
{
	AUTO_FREE char *beside = path_folder(program), *folder = xstrdup(beside);

	for (; *folder && strchr(folder + 1, '/'); *strrchr(folder, '/') = '\0') {
		const struct layout *layout = root_find_layout(folder);
		const char *way = path_beneath(folder, beside);

		if (layout &&
		    (!layout->marker || !*way || equal(way, "bin") || equal(way, "jre/bin")))
			return (struct root){ xstrdup(folder), xstrdup(program), layout };
	}
	return (struct root){};
}

struct root root_of_program(const char *program)
{
	AUTO_FREE char *path = xstrdup(program);
	char target[PATH_MAX];

	for (int links = 0; links < LINK_LIMIT; links++) {
		AUTO_FREE char *folder = path_folder(path), *real = path_real(folder);
		AUTO_FREE char *here = path_join(real ?: folder, path_last_name(path));
		struct root root = find_around(here);
		ssize_t size = readlink(here, target, sizeof(target) - 1);

		if (root.folder)
			return root;
		if (size < 0)
			return (struct root){ .program = xstrdup(here) };
		target[size] = '\0';
		free(path);
		path = path_join(real ?: folder, target);
	}
	return (struct root){ .program = xstrdup(program) };
}

void root_free(struct root *root)
{
	free(root->folder);
	free(root->program);
}

/* A virtual environment links to its Python, and Debian's JDK and Go to /etc and /usr/share. */
char *root_find_outlier(const char *folder, const struct layout *layout)
{
	AUTO_FREE char *path =
		layout && layout->outlier ? path_join(folder, layout->outlier) : NULL;
	AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;

	if (!real || path_beneath(folder, real))
		return NULL;

	AUTO_ROOT root = find_around(real);
	AUTO_FREE char *above = path_folder(real);

	if (root.folder)
		return xstrdup(root.folder);
	if (!path_beneath("/usr", folder) || root_why_too_wide(above) ||
	    (!path_beneath("/etc", above) && !path_beneath("/usr/share", above)))
		return NULL;
	return xstrdup(above);
}

static void list_programs_in(const char *folder, size_t limit, struct strings *programs)
{
	AUTO_STRINGS struct strings names = {};

	disk_list(folder, &names);
	for (size_t i = 0; i < names.count && programs->count < limit; i++) {
		AUTO_FREE char *path = path_join(folder, names.items[i]);

		if (program_is_at(path))
			strings_add(programs, path);
	}
}

void root_list_programs(const char *folder, size_t limit, struct strings *programs)
{
	AUTO_FREE char *bin = path_join(folder, "bin");

	list_programs_in(bin, limit, programs);
	if (programs->count == 0)
		list_programs_in(folder, limit, programs);
}
