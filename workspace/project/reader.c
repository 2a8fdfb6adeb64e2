/* The child that reads a project: its jail, which files it looks at, and what it sends back. */
#include <dirent.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "workspace/project/reading.h"

enum {
	DEPTH_LIMIT = 2, /* as in packages/NAME/package.json */
	FOLDER_LIMIT = 2000,
	FILE_LIMIT = 100000,
};

/* What is in these is another project's, or an input of this one's tests. */
static const char *const foreign_folders[] = {
	"node_modules", "vendor", "third_party", "target",   "build",	 "dist",
	"venv",		"test",	  "tests",	 "testdata", "fixtures", "examples",
};

static const struct jail_call calls[] = {
	JAIL_ALLOW(openat),	JAIL_ALLOW(newfstatat), JAIL_ALLOW(fstat), JAIL_ALLOW(statx),
	JAIL_ALLOW(getdents64), JAIL_ALLOW(fcntl),	JAIL_ALLOW(chdir), JAIL_END,
};

void reading_add(struct reading *reading, struct fact fact)
{
	const char kind[] = { (char)('a' + fact.kind), '\0' };
	const char *const parts[] = { kind, fact.name ?: "", fact.value ?: "", fact.file };

	FOR_EACH(part, parts)
		buffer_append(&reading->output, *part, strlen(*part) + 1);
	if (++reading->count > PROJECT_FACT_LIMIT || reading->output.size > PROJECT_OUTPUT_LIMIT)
		die("with %s they name more than %d things, or 4 MiB", fact.file,
		    PROJECT_FACT_LIMIT);
}

char *reading_load(struct reading *reading, const char *file, size_t limit)
{
	AUTO_BUFFER struct buffer content = {};
	AUTO_FREE char *problem = NULL;

	if (!read_plain_file(file, limit, &content)) {
		if (errno == ENOENT || errno == ENOTDIR || errno == EINVAL)
			return NULL;
		problem = errno == EFBIG ? xformat("it is larger than %zu KiB", limit / KIB)
					 : xformat("cannot read it: %m");
	} else if (strlen(content.data) != content.size) {
		problem = xstrdup("it has NUL bytes, as UTF-16 does; save it as UTF-8");
	} else {
		return xstrdup(after_prefix(content.data, "\xef\xbb\xbf") ?: content.data);
	}
	reading_add(reading, (struct fact){ FACT_NOTICE, .value = problem, .file = file });
	return NULL;
}

static bool is_own_folder(const char *name)
{
	FOR_EACH(foreign, foreign_folders)
		if (equal(name, *foreign))
			return false;
	return *name != '.';
}

/* `folder` is empty, or ends with a slash, as those that it adds to `folders` do. */
static void list_folder(struct reading *reading, const char *folder, struct strings *folders)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(*folder ? folder : ".", &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *path = xformat("%s%s", folder, entry->d_name);
		struct stat status;
		bool is_folder = entry->d_type == DT_UNKNOWN
					 ? lstat(path, &status) == 0 && S_ISDIR(status.st_mode)
					 : entry->d_type == DT_DIR;

		if (!is_folder && reading->files.count < FILE_LIMIT)
			strings_add(&reading->files, path);
		else if (is_folder && folders && folders->count < FOLDER_LIMIT &&
			 is_own_folder(entry->d_name))
			strings_add_format(folders, "%s/", path);
	}
}

/* The workspace, the folders above it in its repository, and then those beneath. */
static void list_files(struct reading *reading)
{
	const char *inside = path_beneath(reading->settings->top, reading->settings->workspace);
	AUTO_STRINGS struct strings folders = {}, steps = {};
	AUTO_BUFFER struct buffer above = {};

	list_folder(reading, "", &folders);
	strings_add_split(&steps, inside ?: "", "/");
	for (size_t i = 0; i < steps.count; i++) {
		buffer_append_text(&above, "../");
		list_folder(reading, above.data, NULL);
	}
	for (size_t i = 0, depth = 1; depth <= DEPTH_LIMIT; depth++)
		for (size_t end = folders.count; i < end; i++)
			list_folder(reading, folders.items[i],
				    depth < DEPTH_LIMIT ? &folders : NULL);
}

void project_main(void)
{
	const struct project_settings *settings = spawn_read_settings(sizeof(*settings));
	struct reading reading = { settings };
	struct jail jail;

	jail_begin(&jail);
	jail_bind(&jail, settings->top, settings->top + 1, JAIL_READ);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ calls, NULL },
				 .uid = settings->uid,
				 .gid = settings->gid,
				 .memory = GIB,
			 });
	if (chdir(settings->workspace) < 0)
		die("cannot enter it: %m");
	if (settings->topics & (PROJECT_PRESETS | PROJECT_TOOLS))
		list_files(&reading);
	if (settings->topics & PROJECT_PRESETS)
		reading_find_presets(&reading);
	if (settings->topics & PROJECT_TOOLS)
		reading_find_tools(&reading);
	if (settings->topics & PROJECT_CONTAINER)
		reading_find_container(&reading);
	_exit(!write_all(STDOUT_FILENO, reading.output.data, reading.output.size));
}
