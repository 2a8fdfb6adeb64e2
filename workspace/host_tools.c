#include "workspace/host_tools.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "protocol/children.h"

#ifndef PR_GET_AUXV
#define PR_GET_AUXV 0x41555856
#endif

struct tool_settings {
	struct host_tools tools;
	uid_t uid;
	gid_t gid;
	struct patterns command;
};

/* Files and processes, but no socket. */
const struct jail_call host_tools_calls[] = {
	JAIL_ALLOW(execve),
	JAIL_ALLOW(vfork),
	JAIL_ALLOW(wait4),
	JAIL_ALLOW(kill),
	JAIL_ALLOW(tgkill),
	{ SCMP_SYS(clone), 0, CLONE_NEWUSER, 0 },
	JAIL_ALLOW_IF(prctl, 0, PR_SET_PDEATHSIG),
	JAIL_ALLOW_IF(prctl, 0, PR_GET_AUXV), /* the coreutils in Rust need this, and open */
	JAIL_ALLOW(open),
	JAIL_ALLOW(arch_prctl),
	JAIL_ALLOW(set_tid_address),
	JAIL_ALLOW(set_robust_list),
	JAIL_ALLOW(rseq),
	JAIL_ALLOW(prlimit64),
	JAIL_ALLOW(sched_getaffinity),
	JAIL_ALLOW(mmap),
	JAIL_ALLOW(mprotect),
	JAIL_ALLOW(getuid),
	JAIL_ALLOW(geteuid),
	JAIL_ALLOW(getgid),
	JAIL_ALLOW(getegid),
	JAIL_ALLOW(getppid),
	JAIL_ALLOW(uname),
	JAIL_ALLOW(umask),
	JAIL_ALLOW(setitimer),
	JAIL_ALLOW(alarm),
	JAIL_ALLOW(fcntl),
	JAIL_ALLOW(dup),
	JAIL_ALLOW(dup2),
	JAIL_ALLOW(dup3),
	JAIL_ALLOW(pipe2),
	JAIL_ALLOW(memfd_create),
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(getcwd),
	JAIL_ALLOW(chdir),
	JAIL_ALLOW(fchdir),
	JAIL_ALLOW(openat),
	JAIL_ALLOW(access),
	JAIL_ALLOW(faccessat),
	JAIL_ALLOW(faccessat2),
	JAIL_ALLOW(newfstatat),
	JAIL_ALLOW(fstat),
	JAIL_ALLOW(statx),
	JAIL_ALLOW(getdents64),
	JAIL_ALLOW(readlink),
	JAIL_ALLOW(readlinkat),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(pread64),
	JAIL_ALLOW(pwrite64),
	JAIL_ALLOW(fsync),
	JAIL_ALLOW(ftruncate),
	JAIL_ALLOW(utimensat),
	JAIL_ALLOW(chmod),
	JAIL_ALLOW(fchmod),
	JAIL_ALLOW(fchmodat),
	JAIL_ALLOW(mkdir),
	JAIL_ALLOW(mkdirat),
	JAIL_ALLOW(rmdir),
	JAIL_ALLOW(link),
	JAIL_ALLOW(linkat),
	JAIL_ALLOW(symlink),
	JAIL_ALLOW(symlinkat),
	JAIL_ALLOW(rename),
	JAIL_ALLOW(renameat),
	JAIL_ALLOW(unlink),
	JAIL_ALLOW(unlinkat),
	JAIL_END,
};

void host_tools_add_at(struct host_tools *tools, const char *folder, const char *path,
		       enum jail_access access)
{
	if (tools->count == ARRAY_SIZE(tools->folders))
		die("cannot show %s to git: its jail has no room for another folder", folder);
	path_store(tools->folders[tools->count].source, folder);
	path_store(tools->folders[tools->count].path, path);
	tools->folders[tools->count++].access = access;
}

void host_tools_add(struct host_tools *tools, const char *folder, enum jail_access access)
{
	host_tools_add_at(tools, folder, folder, access);
}

void host_tools_add_shares(struct host_tools *tools, const struct sharing *sharing)
{
	tools->alternates = sharing->alternates;
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count) {
		AUTO_FREE char *source = sharing_source(sharing, share);

		if (share->kind <= SHARE_GIT)
			host_tools_add_at(tools, source, share->path, JAIL_READ);
	}
}

/* Root works in a folder as its owner, so that new files belong to that owner too. */
void host_tools_adopt_owner(const char *folder, struct spawn *spawn)
{
	struct stat status;

	if (geteuid() != 0 || stat(folder, &status) < 0)
		return;
	spawn->other_uid = status.st_uid;
	spawn->other_gid = status.st_gid == getegid() ? 0 : status.st_gid;
}

void host_tools_bind(struct jail *jail, const struct patterns *alternates)
{
	jail_bind(jail, "/usr", "usr", JAIL_EXECUTE);
	jail_bind(jail, "/bin", "bin", JAIL_EXECUTE);
	jail_bind_libraries(jail);
	jail_bind(jail, "/dev/null", "dev/null", JAIL_DEVICE);
	jail_bind(jail, "/dev/urandom", "dev/urandom", JAIL_DEVICE); /* to name temporary files */
	FOR_EACH_PATTERN(folder, alternates)
		jail_bind(jail, folder, folder + 1, JAIL_READ);
}

void host_tools_enter(const struct host_tools *tools, uid_t uid, gid_t gid)
{
	mode_t mask = umask(0);
	struct jail jail;

	jail_begin(&jail);
	host_tools_bind(&jail, &tools->alternates);
	FOR_EACH_OF(const typeof(*tools->folders), folder, tools->folders, tools->count)
		jail_bind(&jail, folder->source, folder->path + 1, folder->access);
	jail_enter(&jail);
	jail_lock(&jail,
		  &(struct jail_privileges){
			  .calls = (const struct jail_call *const[]){ host_tools_calls, NULL },
			  .uid = uid,
			  .gid = gid,
		  });
	umask(mask);
}

static const char *find_git(void)
{
	static const char *const places[] = { "/usr/local/bin/git", "/usr/bin/git", "/bin/git" };

	FOR_EACH(place, places)
		if (access(*place, X_OK) == 0)
			return *place;
	return "/usr/bin/git";
}

void host_tools_git(struct strings *command, const char *git_folder, const char *top)
{
	strings_add_split(command,
			  HOST_TOOLS_PATH " GIT_OPTIONAL_LOCKS=0 GIT_GRAFT_FILE=/nonexistent "
					  "GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=",
			  " ");
	strings_add(command, find_git());
	strings_add_split(command,
			  "--no-replace-objects --literal-pathspecs -c core.hooksPath=/dev/null "
			  "-c core.fsmonitor=false -c core.commitGraph=false -c safe.directory=*",
			  " ");
	strings_add_format(command, "--git-dir=%s", git_folder);
	if (top) {
		strings_add_format(command, "--work-tree=%s", top);
		strings_add(command, "-C");
		strings_add(command, top);
	}
}

void host_tools_borrow(struct strings *command, const char *folders,
		       const struct patterns *alternates)
{
	AUTO_BUFFER struct buffer variable = {};

	buffer_append_text(&variable, "GIT_ALTERNATE_OBJECT_DIRECTORIES=");
	buffer_append_text(&variable, folders);
	FOR_EACH_PATTERN(folder, alternates) {
		buffer_append_text(&variable, ":");
		buffer_append_text(&variable, strchr(folder, ':') ? "" : folder);
	}
	strings_add(command, variable.data);
}

/* Adds the leading variables of `command` to `environment`, and returns the rest. */
static char *const *split_command(const struct strings *command, struct strings *environment)
{
	char *const *word = command->items;

	for (; *word && **word != '/'; word++)
		strings_add(environment, *word);
	return word;
}

bool host_tools_run_here(const struct strings *command, int input_fd, struct buffer *output)
{
	AUTO_STRINGS struct strings environment = {};
	char *const *argv = split_command(command, &environment);

	return program_run(argv, environment.items, input_fd, false, output);
}

pid_t host_tools_start_here(const struct strings *command, int *output_fd)
{
	AUTO_STRINGS struct strings environment = {};
	char *const *argv = split_command(command, &environment);

	return program_start(&(struct program){ argv, environment.items, -1 }, output_fd);
}

bool host_tools_run(const struct host_tools *tools, const struct strings *command,
		    struct buffer *output)
{
	AUTO_FREE struct tool_settings *tool = xalloc(sizeof(*tool));
	struct spawn spawn = child_prepare(CHILD_TOOL, tool, sizeof(*tool));

	host_tools_adopt_owner(tools->folders[0].source, &spawn);
	*tool = (struct tool_settings){ *tools, spawn.other_uid, spawn.other_gid };
	for (size_t i = 0; i < command->count; i++)
		if (!patterns_append(&tool->command, command->items[i]))
			die("the command line for %s is too long", command->items[0]);
	return spawn_to_end(&spawn, output);
}

void tool_main(void)
{
	const struct tool_settings *tool = spawn_read_settings(sizeof(*tool));
	struct strings command = {}, environment = {};

	FOR_EACH_PATTERN(word, &tool->command)
		strings_add(&command, word);
	host_tools_enter(&tool->tools, tool->uid, tool->gid);
	close(CHILD_REPORT_FD);
	if (*tool->tools.input &&
	    dup2(open(tool->tools.input, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
		die("cannot read %s: %m", tool->tools.input);

	char *const *argv = command.count > 0 ? split_command(&command, &environment) : NULL;

	if (!argv || !*argv)
		die("no program was named");
	execve(*argv, argv, environment.items);
	die("cannot execute %s: %m", *argv);
}
