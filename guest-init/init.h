/*
 * PID 1 of the guest. It is static, and needs nothing from the image. The host trusts none of it.
 * When set-up fails it dies, which panics the kernel, and the host shows the console.
 */
#pragma once

#include <sys/ioctl.h>

#include "base/channel.h"
#include "base/pump.h"
#include "protocol/guest.h"

#define SHARES "/run/hutch"
#define IMAGES "/image" /* until the root is mounted: its files, by their numbers */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define NOTE_FILE "/run/hutch-note"
#define DISK_FOLDER "/run/hutch-disk"
#define DOCKER_DATA "/var/lib/docker"
#define JAVA_TRUST_OPTION "-Djavax.net.ssl.trustStore="

struct account {
	uid_t uid;
	gid_t gid;
	char *name, *home;
	struct buffer groups; /* of gid_t */
};

/* What the host has asked to run. With no arguments, the VM just stays up. */
struct task {
	struct guest_start start;
	struct strings arguments;
	struct strings environment;
	struct strings preferences;
	struct winsize window;
	struct strings shares;	       /* names and paths in turn */
	struct strings places, images; /* the same */
	struct strings lent;	       /* programs and their variables in turn */
	struct strings warnings;       /* lines for its standard error */
	struct strings local_folders, cache_folders;
	char *workspace;
	char *folder; /* to start in, if not the workspace */
	char *workdir;
	char *user; /* as GUEST_ACCOUNT has it, or NULL */
	char *own_from;
	char *prelude;
	char *note_place;

	struct account account;
	pid_t pid;    /* 0 if there is no process */
	int terminal; /* the pty's master, or -1 */
	int pipes[3]; /* this end of each standard descriptor that is not the terminal, or -1 */
};

/* A task's link to the host. */
struct session {
	struct task *task;
	struct channel control;
	struct pump pumps[3];
	int signals_fd;
	int status;    /* the task's, or -1 while it runs */
	bool stopping; /* the VM is */
};

/* account.c */
/* From USER[:GROUP], by name or by number. False if the guest has no such name. */
bool account_find(const char *text, struct account *account);
/* The name that /etc/passwd or /etc/group has for it, or else its number. To be freed. */
char *account_name(const char *file, unsigned id);

/* caches.c */
void caches_mount(const struct task *task);

/* docker.c */
void docker_start(gid_t group);
/* For a snapshot: waits until it is ready, and returns its keeper. Or removes it, and returns 0. */
pid_t docker_start_early(gid_t group, uint64_t limit_ms);

/* docker_id.c */
/* Where a stopped dockerd has its ID in memory. False if it has none that is known. */
bool docker_id_find(pid_t dockerd, struct buffer *addresses);
void docker_id_renew(pid_t dockerd, const struct buffer *addresses);

/* runc.c */
void runc_prepare(void);
int runc_main(int argc, char **argv);

/* exec.c */
void exec_start(const struct session *first, const struct guest_exec *request);

/* files.c, for hutch serve; see files.h */
int files_main(int argc, char **argv);

/* forward.c */
/* Joins standard input and output to a port, after a line that says whether it could. */
int forward_main(int argc, char **argv);
int host_connect(uint32_t port);
void forward_to_server(const struct guest_forward *forward);
int forward_open_ssh_agent(const struct task *task);
void forward_to_ssh_agent(int listener);

/* layer.c */
int layer_main(int argc, char **argv);

/* lent.c */
/* Drops the variables of the programs that cannot run, and adds a warning for each. */
void lent_check(struct task *task);

/* locks.c */
/* Call once the shares are mounted. */
void locks_start(void);

/* managers.c */
void managers_install(void);
void managers_extend_path(void);
/* Returns unless this program was started under a package manager's name. */
void managers_dispatch(char **argv);

/* mounts.c */
/* The image and the kernel's own file systems, and then the root from those and the disk. */
void mount_system(const struct guest_boot *boot);
void mount_root(const struct guest_boot *boot);
/* As systemd leaves them, and as containers expect. */
void mount_make_shared(void);
void mount_shares(const struct task *task);
/* Shows a folder of the scratch disk at `target`, apart from the overlay. */
void mount_from_disk(const char *name, const char *target);

/* preferences.c */
void preferences_put_spare_file(const char *path, const void *content, size_t size);
void preferences_set_system_zone(const char *path);
/* To this process, once it has the task's variables. */
void preferences_apply(const struct strings *preferences);

/* replay.c */
int replay_open_shares(void);
void replay_edit(int shares, const struct message *message);

/* settings.c */
void settings_take(struct task *task, const struct message *message);
/* Takes messages up to and with that one. False if the host has gone. */
bool settings_receive_until(struct task *task, struct channel *control, enum guest_message last);

/* system.c */
void system_set_up_network(void);
void system_name_hosts(void);
void system_set_name(const char *name);
/* FUSE, tun and ping are for every user, as on a desktop. */
void system_open_devices(void);
void system_add_user(uid_t uid, gid_t gid);
void system_put_file(const char *path, const void *content, size_t size);
/* Like mkdir -p, and those that it makes have that owner. */
bool system_make_own_folders(const char *path, uid_t uid, gid_t gid);
void system_reseed(const void *seed, size_t size);
/* Reads what nearly every task needs from beneath `root`, so that a snapshot has it. */
void system_warm_caches(const char *root);

/* task.c */
/* If the command cannot be run, tells the host why, and the task exits with 126 or 127. */
void task_start(struct task *task, int control_fd);
void task_signal(const struct task *task, int signal_number);
/* In the environment. */
void task_name_user(const char *name, const char *home);

/* session.c */
/*
 * Connects to four streams from `first` on. The control channel is then ready, and the rest wait in
 * `streams`.
 */
void session_connect(struct session *session, uint32_t first, int streams[3]);
void session_connect_streams(uint32_t first, int streams[3]);
void session_begin(struct session *session, struct task *task);
/* `lasting`: the task's outputs stay open when these streams go. */
void session_join(struct session *session, const int streams[3], bool lasting);
/* Waits for something to do, and does it. Says whether `other_fd` is readable. */
bool session_turn(struct session *session, int other_fd);
/* Takes the next message that is not about the task itself. */
bool session_next(struct session *session, struct message *message);
void session_reap(struct session *session, int flags);
/* Sends the output that is there, and then the status. */
void session_finish(struct session *session);

/* mcp.c */
int mcp_tool_main(int argc, char **argv);

/* tools.c */
void tools_install(void);
void tools_offer_reading(bool offered);
/* If this program was started under a tool's name, runs that and exits. */
void tools_dispatch(int argc, char **argv);

/* trust.c */
void trust_install(const void *certificates, size_t size);
void trust_extend_environment(void);

/* user_settings.c, for a file in the user's home folder and in root's */
/* Puts `lines` at its top, in the place of those from an earlier boot. */
void user_settings_merge(const char *name, const char *lines);
/* Unless it is there. */
void user_settings_create(const char *name, const char *content);

/* variables.c */
/* Makes them this process's whole environment. */
void variables_apply(const struct strings *variables, bool as_root);
void variables_keep_path_at_login(void);
