#include "guest-init/files.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"

bool files_prepare_process(const char *program)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (!equal(program, GUEST_TOOLS "/" GUEST_FILES_COMMAND))
		return true;
	if (syscall(SYS_capget, &header, sets) < 0)
		return false;
	sets->inheritable = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
	return syscall(SYS_capset, &header, sets) == 0 &&
	       prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 &&
	       prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0) == 0 &&
	       prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_FOWNER, 0, 0) == 0;
}

json_t *files_text(const char *text)
{
	return json_string(text) ?: json_escaped(text);
}

void files_print(json_t *value)
{
	json_dumpf(value, stdout, JSON_COMPACT);
	json_decref(value);
}

NORETURN static void end_with(int status, const char *message)
{
	files_print(json_pack("{si so}", "status", status, "message", json_escaped(message)));
	putchar('\n');
	exit(EXIT_FAILURE);
}

void files_refuse(const char *message)
{
	end_with(400, message);
}

void files_fail(const char *path)
{
	static const struct {
		int error, status;
	} statuses[] = {
		{ ENOENT, 404 }, { EACCES, 403 }, { EPERM, 403 },  { EROFS, 403 },
		{ EEXIST, 409 }, { ENOSPC, 507 }, { EDQUOT, 507 }, { EIO, 500 },
	};
	int status = 400;

	FOR_EACH(known, statuses)
		status = known->error == errno ? known->status : status;
	end_with(status, xformat("%.500s: %m", path));
}

void files_accept(void)
{
	puts("{}");
}

char *files_resolve(const char *given)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	const char *in_home = path_beneath("~", given);

	return in_home ? path_join(getenv("HOME") ?: "/", in_home) : path_join(here ?: "/", given);
}

static char *resolve_key(const json_t *request, const char *key)
{
	return files_resolve(json_get_text(request, key));
}

static json_t *describe_mode(mode_t mode)
{
	char text[] = "-rwxrwxrwx";

	*text = S_ISDIR(mode) ? 'd' : S_ISLNK(mode) ? 'L' : '-';
	for (size_t bit = 0; bit < 9; bit++)
		if (!(mode & S_IRUSR >> bit))
			text[1 + bit] = '-';
	return json_string(text);
}

/* A symlink has the type of what it leads to. */
static json_t *describe(const char *path, const struct stat *own)
{
	AUTO_FREE char *owner = account_name("/etc/passwd", own->st_uid);
	AUTO_FREE char *group = account_name("/etc/group", own->st_gid);
	AUTO_FREE char *target = S_ISLNK(own->st_mode) ? realpath(path, NULL) : NULL;
	struct stat status = *own;
	char date[32] = "";

	if (target)
		stat(target, &status);
	strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", gmtime(&own->st_mtime) ?: &(struct tm){});
	return json_pack("{so so ss sI si so so so so so*}", "name",
			 files_text(path_last_name(path)), "path", files_text(path), "type",
			 S_ISDIR(status.st_mode)   ? "FILE_TYPE_DIRECTORY"
			 : S_ISLNK(status.st_mode) ? "FILE_TYPE_SYMLINK"
						   : "FILE_TYPE_FILE",
			 "size", (json_int_t)own->st_size, "mode", status.st_mode & ACCESSPERMS,
			 "permissions", describe_mode(own->st_mode), "owner", files_text(owner),
			 "group", files_text(group), "modifiedTime",
			 json_sprintf("%s.%09ldZ", date, own->st_mtim.tv_nsec), "symlinkTarget",
			 target ? files_text(target) : NULL);
}

static void answer_with_entry(const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		files_fail(path);
	files_accept();
	files_print(json_pack("{so}", "entry", describe(path, &status)));
}

static void stat_file(const json_t *request)
{
	AUTO_FREE char *path = resolve_key(request, "path");

	answer_with_entry(path);
}

static void make_folder(const json_t *request)
{
	AUTO_FREE char *path = resolve_key(request, "path"), *above = path_folder(path);
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
		files_refuse("a file has that name already");
	if (!make_folders(above, 0777) || mkdir(path, 0777) < 0)
		files_fail(path);
	answer_with_entry(path);
}

static void move(const json_t *request)
{
	AUTO_FREE char *from = resolve_key(request, "source");
	AUTO_FREE char *to = resolve_key(request, "destination"), *above = path_folder(to);

	if (lstat(from, &(struct stat){}) < 0)
		files_fail(from);
	if (!make_folders(above, 0777) || rename(from, to) < 0)
		files_fail(to);
	answer_with_entry(to);
}

static void remove_whole(const json_t *request)
{
	AUTO_FREE char *path = resolve_key(request, "path");

	if (!*json_get_text(request, "path"))
		files_refuse("name what is to be removed");
	if (!disk_remove(path))
		files_fail(path);
	files_accept();
	files_print(json_object());
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list(const json_t *request)
{
	AUTO_FREE char *path = resolve_key(request, "path");
	json_int_t depth = MAX(json_integer_value(json_object_get(request, "depth")), 1);
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	FTS *tree = folder < 0
			    ? NULL
			    : fts_open((char *[]){ path, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
	const char *separator = "";

	if (!tree)
		files_fail(path);
	files_accept();
	printf("{\"entries\":[");
	for (FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_level == 0 || entry->fts_info == FTS_DP || entry->fts_errno)
			continue;
		fputs(separator, stdout);
		files_print(describe(entry->fts_path, entry->fts_statp));
		separator = ",";
		if (entry->fts_level >= depth)
			fts_set(tree, entry, FTS_SKIP);
	}
	printf("]}");
}

static void read_content(const json_t *request)
{
	AUTO_FREE char *path = resolve_key(request, "path");
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char data[64 * KIB];
	ssize_t size = fd < 0 ? -1 : read(fd, data, sizeof(data));

	if (size < 0)
		files_fail(path);
	files_accept();
	fflush(stdout);
	while (size > 0 && write_all(STDOUT_FILENO, data, (size_t)size))
		size = read(fd, data, sizeof(data));
	if (size != 0)
		exit(EXIT_FAILURE);
}

int files_main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const json_t *request);
	} operations[] = {
		{ "Stat", stat_file },	    { "MakeDir", make_folder }, { "Move", move },
		{ "Remove", remove_whole }, { "ListDir", list },	{ "WatchDir", files_watch },
		{ "Read", read_content },   { "Write", files_write },
	};
	AUTO_JSON *request = argc == 3 ? json_loads(argv[2], 0, NULL) : NULL;

	FOR_EACH(operation, operations)
		if (request && equal(operation->name, argv[1])) {
			operation->run(request);
			return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
		}
	die("this is for 'hutch serve' to run");
}
