/*
 * PID 1 of the guest. It is static, and needs nothing from the image. The host trusts none of it.
 * When set-up fails it dies, which panics the kernel, and the host shows the console.
 */
#pragma once

#include <sys/ioctl.h>

#include "base/channel.h"
#include "base/guest.h"

/* What the host has asked to run. */
struct task {
	struct guest_start start;
	struct strings arguments;
	struct strings environment;
	struct winsize window;
	struct strings shares; /* names and paths in turn */
	char *workspace;
	char *own_from;

	int agent; /* the socket that ssh connects to, or -1 */
	pid_t pid;
	int terminal; /* the pty's master, or -1 */
	int pipes[3]; /* this end of each standard descriptor that is not the terminal, or -1 */
};

/* forward.c */
int host_connect(uint32_t port);
void forward_to_server(const struct guest_forward *forward);
int forward_open_agent(const struct task *task);
void forward_to_agent(int listener);

/* read.c */
void read_install(void);
int read_main(int argc, char **argv);

/* mounts.c */
void mount_root(void);
void mount_shares(const struct task *task);

/* system.c */
void system_set_up_network(void);
void system_add_user(uid_t uid, gid_t gid);
void system_put_file(const char *path, const void *content, size_t size);
void system_trust(const void *certificates, size_t size);

/* task.c */
/* If the command cannot be run, tells the host why, and the task exits with 126 or 127. */
void task_start(struct task *task, int control_fd);
void task_signal(const struct task *task, int signal_number);

/* session.c */
/* Carries the task's streams until it ends. Kills all else then, and returns its exit status. */
uint8_t session_run(struct task *task, struct channel *control, const int streams[3]);
