/* The vm process: the devices, the file server and, with the kvm engine, the vCPUs. */
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/jail.h"
#include "base/log.h"
#include "base/spawn.h"
#include "vmm/emulated/backend.h"
#include "vmm/fs/server.h"
#include "vmm/kvm/kvm.h"
#include "vmm/virtio/devices.h"

enum {
	/* The guest's kernel spends more than this on each name it knows, so it gives up first. */
	GUEST_BYTES_PER_NODE = 768,
	SPARE_DESCRIPTORS = 192, /* for devices and vCPUs */
	OPEN_FILE_LIMIT = 16384,
};

static const struct jail_call device_calls[] = {
	JAIL_ALLOW(epoll_wait),	     JAIL_ALLOW(epoll_pwait),
	JAIL_ALLOW(io_uring_enter), /* the rings exist already, and are restricted */
	JAIL_ALLOW(preadv),	     JAIL_ALLOW(pwritev),
	JAIL_ALLOW_IF(sendto, 4, 0), /* to no address but the socket's peer */
	JAIL_ALLOW(shutdown),	     JAIL_END,
};

static const struct jail_call file_calls[] = {
	JAIL_ALLOW(openat2),
	JAIL_ALLOW(openat),
	JAIL_ALLOW(newfstatat),
	JAIL_ALLOW(fstat),
	JAIL_ALLOW(fstatfs),
	JAIL_ALLOW(getdents64),
	JAIL_ALLOW(readlinkat),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(pwritev2),
	JAIL_ALLOW(sendfile),
	JAIL_ALLOW(fallocate),
	JAIL_ALLOW(ftruncate),
	JAIL_ALLOW(fsync),
	JAIL_ALLOW(fdatasync),
	JAIL_ALLOW(fchmod),
	JAIL_ALLOW(utimensat),
	JAIL_ALLOW(mkdirat),
	JAIL_ALLOW(mknodat),
	JAIL_ALLOW(symlinkat),
	JAIL_ALLOW(linkat),
	JAIL_ALLOW(unlinkat),
	JAIL_ALLOW(renameat),
	JAIL_ALLOW(renameat2),
	JAIL_ALLOW(inotify_add_watch),
	JAIL_END,
};

static int open_or_die(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	if (fd < 0)
		die("cannot open %s in the jail: %m", path);
	return fd;
}

static struct file_server *create_file_server(const struct vm_settings *settings)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_max / 2 < SPARE_DESCRIPTORS)
		die("the hard limit on open files is too low; raise 'ulimit -Hn' to 1024");
	if (chdir("/shares") < 0)
		die("cannot enter the shares in the jail: %m");
	return server_create(&(struct server_settings){
		.root_fd = open_or_die(".", O_PATH | O_DIRECTORY),
		.report_fd = CHILD_REPORT_FD,
		.review_fd = settings->review_fd,
		.sharing = &settings->sharing,
		.uid = settings->guest_uid,
		.gid = settings->guest_gid,
		.node_limit = settings->machine.memory / GUEST_BYTES_PER_NODE,
		.descriptor_limit = MIN(files.rlim_max - SPARE_DESCRIPTORS, OPEN_FILE_LIMIT),
	});
}

static void bind_shares(struct jail *jail, const struct sharing *sharing)
{
	for (const struct share *share = sharing->shares; share < sharing->shares + sharing->count;
	     share++) {
		AUTO_FREE char *target = xformat("shares/%s", share->name);

		jail_bind(jail, share->path, target,
			  share->kind == SHARE_READ ? JAIL_READ : JAIL_WRITE);
	}
}

static void start_device(struct device *device)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, device_serve, device);
	if (errno)
		die("cannot start a thread: %m");
}

void vm_main(void)
{
	const struct vm_settings *settings = spawn_read_settings(sizeof(*settings));
	bool emulated = settings->kvm_fd < 0;
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	jail_begin(&jail);
	bind_shares(&jail, &settings->sharing);
	jail_bind(&jail, settings->image, "image", JAIL_READ);
	if (!emulated)
		jail_bind(&jail, settings->machine.kernel, "kernel", JAIL_READ);
	jail_enter(&jail);

	struct device *devices[DEVICE_COUNT] = {
		[DEVICE_IMAGE] = block_create(open_or_die("/image", O_RDONLY), true),
		[DEVICE_SCRATCH] = block_create(settings->scratch_fd, false),
		[DEVICE_FS] = fs_create(create_file_server(settings)),
		[DEVICE_NET] = net_create(settings->frames_fd),
		[DEVICE_VSOCK] = vsock_create(settings->stream_fds),
		[DEVICE_RNG] = rng_create(),
		[DEVICE_CONSOLE] = emulated ? NULL : console_create(settings->machine.console_fd),
	};
	struct kvm *kvm = emulated ? NULL
				   : kvm_create(settings->kvm_fd, &settings->machine,
						open_or_die("/kernel", O_RDONLY), devices);

	jail_lock(&jail,
		  &(struct jail_privileges){
			  .calls =
				  (const struct jail_call *const[]){
					  device_calls, file_calls, jail_thread_calls,
					  emulated ? backend_calls : kvm_calls, NULL },
			  /*
			   * Lets guest root past the mode of a file, as root would be. It covers
			   * only the user's own files, whose mode this process could change anyway.
			   */
			  .capabilities = BIT(CAP_DAC_OVERRIDE),
			  .uid = settings->sharing.owner_uid,
			  .gid = settings->sharing.owner_gid,
		  });
	FOR_EACH(device, devices)
		if (*device)
			start_device(*device);
	if (emulated)
		backend_run(devices, settings->vhost_fds);
	kvm_run(kvm);
}
