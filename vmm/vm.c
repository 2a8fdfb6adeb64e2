/* The vm process: the devices, the file server and, with the kvm engine, the vCPUs. */
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/thread.h"
#include "vmm/emulated/backend.h"
#include "vmm/fs/server.h"
#include "vmm/kvm/kvm.h"
#include "vmm/virtio/devices.h"
#include "workspace/confine.h"

enum {
	/* The guest's kernel spends more than this on each name it knows, so it gives up first. */
	GUEST_BYTES_PER_NODE = 768,
	SPARE_DESCRIPTORS = 192, /* for devices and vCPUs */
	OPEN_FILE_LIMIT = 16384,
};

static const struct jail_call device_calls[] = {
	JAIL_ALLOW(epoll_wait),
	JAIL_ALLOW(epoll_pwait),
	JAIL_ALLOW(io_uring_enter), /* the rings exist already, and are restricted */
	JAIL_ALLOW(preadv),
	JAIL_ALLOW(preadv2),
	JAIL_ALLOW(pwritev),
	JAIL_ALLOW_IF(sendto, 4, 0), /* to no address but the socket's peer */
	JAIL_ALLOW(shutdown),
	/* For vsock's streams. A connected pair leads nowhere else. */
	JAIL_ALLOW_IF(socketpair, 1, VSOCK_PAIR_TYPE),
	JAIL_ALLOW(sendmsg),
	JAIL_ALLOW(recvmsg),
	JAIL_ALLOW(epoll_ctl),
	/* For the guest's file locks. */
	JAIL_ALLOW(flock),
	JAIL_ALLOW_IF(fcntl, 1, F_OFD_GETLK),
	JAIL_ALLOW_IF(fcntl, 1, F_OFD_SETLK),
	JAIL_ALLOW(timerfd_settime),
	JAIL_END,
};

static int open_or_die(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	if (fd < 0)
		die("cannot open %s in the jail: %m", path);
	return fd;
}

static void bind_images(struct jail *jail, const struct vm_settings *settings)
{
	for (size_t i = 0; i < GUEST_IMAGE_LIMIT && *settings->images[i]; i++) {
		AUTO_FREE char *name = xformat("image%zu", i);

		jail_bind(jail, settings->images[i], name, JAIL_READ);
	}
}

static struct device *create_image(const struct vm_settings *settings)
{
	struct device *device = block_create(open_or_die("/image0", O_RDONLY), BLOCK_READ_ONLY);

	for (size_t i = 1; i < GUEST_IMAGE_LIMIT && *settings->images[i]; i++) {
		AUTO_FREE char *path = xformat("/image%zu", i);

		block_append(device, open_or_die(path, O_RDONLY));
	}
	return device;
}

static struct file_server *create_file_server(const struct vm_settings *settings,
					      const struct sharing *sharing)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_max / 2 < SPARE_DESCRIPTORS)
		die("the hard limit on open files is too low; raise 'ulimit -Hn' to 1024");
	return server_create(&(struct server_settings){
		.root_fd = confine_enter_shares(),
		.report_fd = CHILD_REPORT_FD,
		.is_jailed = true,
		.keeps_undo = settings->keeps_undo,
		.review_fd = settings->review_fd,
		.sharing = sharing,
		.uid = (uid_t)settings->machine.boot.uid,
		.gid = (gid_t)settings->machine.boot.gid,
		.cache_ms = settings->cache_ms,
		.node_limit = settings->machine.memory / GUEST_BYTES_PER_NODE,
		.descriptor_limit = MIN(files.rlim_max - SPARE_DESCRIPTORS, OPEN_FILE_LIMIT),
	});
}

static const struct jail_call *const saving_calls[] = { kvm_saving_calls, arch_saving_calls, NULL };

/* All that makes one run differ from another reaches the guest through these. */
static bool belongs_to_run(enum machine_device index)
{
	return index == DEVICE_FS || index == DEVICE_NET || index == DEVICE_VSOCK;
}

static void start_devices(struct device *const devices[DEVICE_COUNT], bool of_run)
{
	for (enum machine_device index = 0; index < DEVICE_COUNT; index++)
		if (devices[index] && belongs_to_run(index) == of_run)
			thread_start(device_serve, devices[index]);
}

/*
 * The snapshot is of the moment that guest-init first calls the host, which answers only then. A
 * disk that lasts has what tasks left there, so until then the guest sees none of it.
 */
static void start_and_save(struct kvm *kvm, const struct vm_settings *settings,
			   struct device *const devices[DEVICE_COUNT], int page_map_fd)
{
	block_set_blank(devices[DEVICE_SCRATCH], settings->machine.boot.disk != GUEST_DISK_SCRATCH);
	kvm_start(kvm);
	vsock_await_guest(devices[DEVICE_VSOCK]);
	kvm_save(kvm, settings, page_map_fd);
	block_set_blank(devices[DEVICE_SCRATCH], false);
	close_fd(&page_map_fd);
	jail_revoke(saving_calls);
}

/*
 * KVM takes long to tear a VM down. So when the supervisor hangs up, this process stops writing for
 * good, and hangs up too. Nobody need wait for the rest.
 */
NORETURN static void await_end(const struct vm_settings *settings,
			       struct device *const devices[DEVICE_COUNT])
{
	/* What comes on the socket is for the file server. */
	while (poll(&(struct pollfd){ .fd = CHILD_REPORT_FD, .events = POLLRDHUP }, 1, -1) < 0)
		;
	pthread_mutex_lock(&devices[DEVICE_SCRATCH]->lock);
	pthread_mutex_lock(&devices[DEVICE_FS]->lock);
	device_reset(devices[DEVICE_FS]);
	close(settings->review_fd);
	close(CHILD_REPORT_FD);
	_exit(EXIT_SUCCESS);
}

void vm_main(void)
{
	const struct vm_settings *settings = spawn_read_settings(sizeof(*settings));
	const struct sharing *sharing = map_sealed_file(settings->sharing_fd, sizeof(*sharing));
	bool emulated = settings->kvm_fd < 0;
	bool loads_kernel = !emulated && settings->snapshot != SNAPSHOT_RESTORE;
	int page_map_fd = settings->snapshot == SNAPSHOT_SAVE ? snapshot_open_page_map() : -1;
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	jail_begin(&jail);
	confine_bind_shares(&jail, sharing, sharing->protection.read_only ? JAIL_READ : JAIL_WRITE);
	bind_images(&jail, settings);
	if (loads_kernel)
		jail_bind(&jail, settings->machine.kernel, "kernel", JAIL_READ);
	jail_enter(&jail);

	struct device *devices[DEVICE_COUNT] = {
		[DEVICE_IMAGE] = create_image(settings),
		[DEVICE_SCRATCH] = block_create(settings->scratch_fd,
						settings->machine.boot.disk == GUEST_DISK_SCRATCH
							? BLOCK_SCRATCH
							: BLOCK_LASTING),
		[DEVICE_FS] = fs_create(create_file_server(settings, sharing)),
		[DEVICE_NET] = net_create(settings->frames_fd),
		[DEVICE_VSOCK] = vsock_create(settings->stream_fds, settings->link_fd),
		[DEVICE_RNG] = rng_create(),
		[DEVICE_CONSOLE] = emulated ? NULL : console_create(settings->machine.console_fd),
		[DEVICE_BALLOON] = emulated ? NULL : balloon_create(),
	};
	int kernel_fd = loads_kernel ? open_or_die("/kernel", O_RDONLY) : -1;
	struct kvm *kvm = emulated ? NULL : kvm_create(settings, kernel_fd, devices);

	jail_lock(&jail,
		  &(struct jail_privileges){
			  .calls =
				  (const struct jail_call *const[]){
					  device_calls, confine_calls, jail_thread_calls,
					  emulated ? backend_calls : kvm_calls, NULL },
			  .for_now = settings->snapshot == SNAPSHOT_SAVE ? saving_calls : NULL,
			  /*
			   * Lets guest root past the mode of a file, as root would be. It covers
			   * only the user's own files, whose mode this process could change anyway.
			   */
			  .capabilities = BIT(CAP_DAC_OVERRIDE),
			  .descriptors = OPEN_FILE_LIMIT + SPARE_DESCRIPTORS,
			  .uid = sharing->owner_uid,
			  .gid = sharing->owner_gid,
		  });
	start_devices(devices, false);
	if (settings->snapshot == SNAPSHOT_SAVE)
		start_and_save(kvm, settings, devices, page_map_fd);
	else if (kvm)
		kvm_start(kvm);
	start_devices(devices, true);
	if (emulated)
		backend_run(devices, settings->vhost_fds);
	await_end(settings, devices);
}
