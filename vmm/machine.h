/* What the supervisor tells the vm and qemu processes, and where they begin. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/architecture.h"
#include "policy/sharing.h"
#include "protocol/guest.h"

/* In the order that the guest finds them, so the image is vda and the scratch disk vdb. */
enum machine_device {
	DEVICE_IMAGE,
	DEVICE_SCRATCH,
	DEVICE_FS,
	DEVICE_NET,
	DEVICE_VSOCK,
	DEVICE_RNG,
	DEVICE_CONSOLE, /* from here on QEMU brings its own */
	DEVICE_BALLOON,
	DEVICE_COUNT,
};

/* What an engine needs to boot a guest. */
struct machine {
	unsigned cpus;
	uint64_t memory;
	bool host_trusts_tsc; /* for its own clock */
	struct guest_boot boot;
	char kernel[PATH_MAX];
	int initramfs_fd; /* not for a restored guest */
	int console_fd;
};

/* What every engine tells the kernel and guest-init. The caller frees it. */
char *machine_command_line(const struct machine *machine);

/* The part of that which is the architecture's. */
extern const char machine_kernel_options[];

enum snapshot_use {
	SNAPSHOT_NONE,
	SNAPSHOT_SAVE,
	SNAPSHOT_RESTORE, /* with a scratch disk's content, if the disk is one */
};

enum page_use {
	PAGE_UNUSED,
	PAGE_READ,
	PAGE_WRITTEN,
};

struct vm_settings {
	int kvm_fd;		       /* -1 for the emulated engine */
	struct machine machine;	       /* of which the emulated engine uses the size and `boot` */
	int vhost_fds[DEVICE_CONSOLE]; /* to QEMU */
	enum snapshot_use snapshot;
	int snapshot_fd;
	int working_set_fd; /* of a snapshot to restore, or -1; see kvm/prefetch.h */

	char images[GUEST_IMAGE_LIMIT][PATH_MAX]; /* as in `machine.boot` */
	int scratch_fd;
	int frames_fd;
	int stream_fds[GUEST_PORT_COUNT];
	int link_fd; /* to the supervisor, for more streams: a port with its socket */

	int sharing_fd; /* a sealed file with a struct sharing */
	bool keeps_undo;
	uint64_t cache_ms;
	int review_fd;
};

struct qemu_settings {
	char program[PATH_MAX];
	struct machine machine;
	int vhost_fds[DEVICE_CONSOLE];
};

/* Whether the host has hardware virtualization. /dev/kvm must not be opened unless it does. */
bool machine_has_virtualization(void);

/* The name of the host's, to be freed. It is empty if that is not known. */
char *machine_clock_source(void);

/* These run in a child made by spawn_child. They exit with 0 when the guest resets itself. */
void vm_main(void) NORETURN;
void qemu_main(void) NORETURN;
