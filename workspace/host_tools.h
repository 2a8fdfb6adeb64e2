/*
 * A jail for the host's git and its kin. A repository can make git run anything, so there it finds
 * the system's programs and the folders it is given, and neither a home folder nor a network.
 */
#pragma once

#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "policy/sharing.h"

#define HOST_TOOLS_PATH "PATH=/usr/local/bin:/usr/bin:/bin"

struct host_tools {
	struct {
		char source[PATH_MAX];
		char path[PATH_MAX]; /* in the jail */
		enum jail_access access;
	} folders[4 + WRITE_SHARE_LIMIT];
	size_t count;
	struct patterns alternates; /* as in struct sharing */
	char input[PATH_MAX]; /* a file in the jail, as host_tools_run's standard input; or empty */
};

/* A folder comes before any that lies beneath it. Dies if there is no room. */
void host_tools_add(struct host_tools *tools, const char *folder, enum jail_access access);
void host_tools_add_at(struct host_tools *tools, const char *folder, const char *path,
		       enum jail_access access);

/* Adds the workspace and its repository, or their stand-ins, read-only and at their paths. */
void host_tools_add_shares(struct host_tools *tools, const struct sharing *sharing);

/* Before spawning a child that will enter it, or that otherwise works on `folder`, as its owner. */
void host_tools_adopt_owner(const char *folder, struct spawn *spawn);

/* In a child. */
void host_tools_enter(const struct host_tools *tools, uid_t uid, gid_t gid);

/* The parts of that, for a child that builds a jail of its own. */
extern const struct jail_call host_tools_calls[];
void host_tools_bind(struct jail *jail, const struct patterns *alternates);

/*
 * The start of a command line for git that runs no hook, fetches nothing and sees history as it is.
 * As in a shell, words of the form NAME=VALUE come first, and are the environment.
 */
void host_tools_git(struct strings *command, const char *git_folder, const char *top);

/*
 * Before that, for a repository that is not at its own path, so that its relative alternates lead
 * nowhere: adds the variable that names `folders`, a list with colons, and `alternates`.
 */
void host_tools_borrow(struct strings *command, const char *folders,
		       const struct patterns *alternates);

/* Within the jail: runs such a command line, as program_run does. */
bool host_tools_run_here(const struct strings *command, int input_fd, struct buffer *output);

/* The same, as program_start does. */
pid_t host_tools_start_here(const struct strings *command, int *output_fd);

/* In the supervisor: runs one in a new jail. Returns whether it exited with 0. */
bool host_tools_run(const struct host_tools *tools, const struct strings *command,
		    struct buffer *output);
void tool_main(void) NORETURN;
