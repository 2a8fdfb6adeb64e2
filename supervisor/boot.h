/* One boot of a VM, from its policy to its exit status. A process can do one. */
#pragma once

#include <time.h>

#include "images/registries.h"
#include "images/store.h"
#include "protocol/guest.h"

#define BOOT_SCRIPT_PATH "/run/hutch-setup"

/* A file to be the guest's disk. A scratch disk is made anew in it. */
struct lent_disk {
	int fd;
	enum guest_disk kind;
};

struct boot {
	struct policy policy;
	struct npm_settings npm;
	struct strings command; /* empty: the VM stays up until it is stopped */
	struct image image;
	struct buffer script; /* for BOOT_SCRIPT_PATH, if it has data */
	struct image agent_image;
	const struct agent *installs; /* the boot is this agent's builder, and has no workspace */
	bool is_step;		      /* on the way to another boot */
	struct detached *detached;    /* under --detach; it then has a name too */

	/* Of a sandbox of hutch serve. */
	const struct lent_disk *lent_disk;
	const char *home_alias;

	/* Of a long-lived VM. */
	const char *name;
	const char *disk;      /* the path */
	const char *seed;      /* of its placeholders */
	time_t born, reset_at; /* the second is 0 for never */
	bool detaches;	       /* it lets go of its standard error once it is up */
};

/* Opens its agent's image and its own. Dies on failure. */
void boot_open_bases(struct boot *boot);

/* For a fresh VM: the same, and then the set-up script. */
void boot_open_images(struct boot *boot);

/*
 * Dies where a run of a fresh VM would before it boots, as far as that shows without fetching,
 * making or starting anything. `boot` is of no further use.
 */
void boot_check(struct boot *boot);

/* For a fresh VM with no task to time out. This is what holds it to the administrator's max-age. */
void boot_limit_age(struct boot *boot);

/* `boot` must last as long as the process. */
int boot_run(struct boot *boot);

/*
 * The same in a child process, for a step on the way: it has no input, publishes no port, and
 * writes its output, of up to `size_limit` bytes if that is not 0, to `output_fd`.
 */
int boot_run_step(struct boot *boot, int output_fd, uint64_t size_limit);

/* Reads policy.setup into `script`, or dies. */
void boot_read_script(const struct policy *policy, struct buffer *script);
