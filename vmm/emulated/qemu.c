/*
 * The qemu process. QEMU's emulator is no security boundary, so the guest must be assumed to run
 * as this process. Its jail holds the system's programs and libraries, and none of the user's
 * files.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "vmm/emulated/board.h"

#define NET_SOCKET "net.sock"

/* execve, prctl and seccomp are for getting there: QEMU's -sandbox then takes execve away. */
static const struct jail_call qemu_calls[] = {
	JAIL_ALLOW(execve),
	JAIL_ALLOW(seccomp),
	JAIL_ALLOW_IF(prctl, 0, PR_SET_NO_NEW_PRIVS),
	JAIL_ALLOW(arch_prctl),
	JAIL_ALLOW(set_tid_address),
	JAIL_ALLOW(prlimit64),
	JAIL_ALLOW(mmap),
	JAIL_ALLOW(mprotect),
	JAIL_ALLOW(memfd_create),
	JAIL_ALLOW(ftruncate),
	JAIL_ALLOW(fallocate),
	JAIL_ALLOW(membarrier),
	JAIL_ALLOW(openat),
	JAIL_ALLOW(access),
	JAIL_ALLOW(faccessat),
	JAIL_ALLOW(newfstatat),
	JAIL_ALLOW(fstat),
	JAIL_ALLOW(statx),
	JAIL_ALLOW(fstatfs),
	JAIL_ALLOW(getdents64),
	JAIL_ALLOW(readlink),
	JAIL_ALLOW(readlinkat),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(pread64),
	JAIL_ALLOW_IF(fcntl, 1, F_ADD_SEALS),
	JAIL_ALLOW_IF(fcntl, 1, F_DUPFD_CLOEXEC),
	JAIL_ALLOW(dup),
	JAIL_ALLOW(pipe2),
	JAIL_ALLOW(eventfd2),
	JAIL_ALLOW(signalfd4),
	JAIL_ALLOW(epoll_create1),
	JAIL_ALLOW(epoll_ctl),
	JAIL_ALLOW(epoll_wait),
	JAIL_ALLOW(epoll_pwait),
	JAIL_ALLOW_IF(socket, 0, AF_UNIX),
	JAIL_ALLOW(connect),
	JAIL_ALLOW(getsockname),
	JAIL_ALLOW(getpeername),
	JAIL_ALLOW(getsockopt),
	JAIL_ALLOW(setsockopt),
	JAIL_ALLOW(sendmsg),
	JAIL_ALLOW(recvmsg),
	JAIL_ALLOW(shutdown),
	JAIL_ALLOW(tgkill),
	JAIL_ALLOW(sigaltstack),
	JAIL_ALLOW(sched_yield),
	JAIL_ALLOW(clock_nanosleep),
	JAIL_ALLOW(clock_getres),
	JAIL_ALLOW(getuid),
	JAIL_ALLOW(geteuid),
	JAIL_ALLOW(getgid),
	JAIL_ALLOW(getegid),
	JAIL_ALLOW(sysinfo),
	JAIL_ALLOW(uname),
	JAIL_END,
};

/* Each that is ours ends with the property that names its socket. */
static const char *const device_options[DEVICE_COUNT] = {
	[DEVICE_IMAGE] = "vhost-user-blk,num-queues=1,chardev",
	[DEVICE_SCRATCH] = "vhost-user-blk,num-queues=1,chardev",
	[DEVICE_FS] = "vhost-user-fs-device,tag=" GUEST_FS_TAG ",chardev",
	[DEVICE_NET] = "virtio-net-device,netdev",
	[DEVICE_VSOCK] = "vhost-user-vsock-device,chardev",
	[DEVICE_RNG] = "vhost-user-rng,chardev",
	[DEVICE_CONSOLE] = "virtio-serial-device,max_ports=1",
	[DEVICE_BALLOON] = "virtio-balloon-device,free-page-reporting=on",
};

static void add_device(struct strings *command, enum machine_device index)
{
	AUTO_FREE char *place = board_device_options(index);

	strings_add(command, "-device");
	if (index < DEVICE_CONSOLE)
		strings_add_format(command, "%s=c%u%s", device_options[index], index, place);
	else
		strings_add_format(command, "%s%s", device_options[index], place);
}

static void add_devices(struct strings *command, const struct qemu_settings *settings)
{
	for (enum machine_device i = 0; i < DEVICE_CONSOLE; i++) {
		strings_add(command, "-chardev");
		if (i == DEVICE_NET) {
			strings_add_format(command, "socket,id=c%u,path=/" NET_SOCKET, i);
			strings_add(command, "-netdev");
			strings_add_format(command, "vhost-user,id=c%u,chardev=c%u", i, i);
			strings_add(command, "-global");
			strings_add_format(command, "virtio-net-device.host_mtu=%d", GUEST_MTU);
		} else {
			strings_add_format(command, "socket,id=c%u,fd=%d", i,
					   settings->vhost_fds[i]);
		}
		add_device(command, i);
	}
	strings_add(command, "-chardev");
	strings_add_format(command, "socket,id=console,fd=%d", settings->machine.console_fd);
	add_device(command, DEVICE_CONSOLE);
	strings_add_split(command, "-device virtconsole,chardev=console", " ");
	add_device(command, DEVICE_BALLOON);
}

static struct strings build_command(const struct qemu_settings *settings)
{
	const struct machine *machine = &settings->machine;
	AUTO_FREE char *options = xformat(
		"-nodefaults -no-user-config -display none -no-reboot -sandbox "
		"on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny "
		"-M %s,memory-backend=ram -global virtio-mmio.force-legacy=false -accel tcg "
		"-cpu %s -smp %u -m %lluM -object memory-backend-memfd,id=ram,share=on,size=%llu "
		"-kernel /kernel -initrd /initramfs -append",
		board_machine, board_cpu, machine->cpus,
		(unsigned long long)(machine->memory / MIB), (unsigned long long)machine->memory);
	AUTO_FREE char *line = machine_command_line(machine), *more = board_kernel_options();
	struct strings command = {};

	strings_add(&command, settings->program);
	strings_add_split(&command, options, " ");
	strings_add_format(&command, "%s %s", line, more);
	add_devices(&command, settings);
	return command;
}

/* QEMU takes this one socket only by path. It lies in the jail, so it vanishes with the jail. */
static void offer_net_socket(int to_vm)
{
	const struct sockaddr_un address = { AF_UNIX, NET_SOCKET };
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (listener < 0 ||
	    bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 1) < 0 || !send_with_fd(to_vm, "", 1, listener))
		die("cannot set up QEMU's network socket: %m");
	close(to_vm);
}

static void copy_initramfs(int fd)
{
	AUTO_BUFFER struct buffer content = {};

	if (!read_to_end(fd, 16 * MIB, &content) ||
	    !write_file("initramfs", content.data, content.size, 0444))
		die("cannot copy the initramfs: %m");
	close(fd);
}

static void bind_system(struct jail *jail, const char *program)
{
	static const char *const firmware[] = { "/usr/share/qemu", "/usr/share/seabios",
						"/usr/local/share/qemu" };

	jail_bind_libraries(jail);
	FOR_EACH(path, firmware)
		if (access(*path, F_OK) == 0)
			jail_bind(jail, *path, *path + 1, JAIL_READ);
	jail_bind(jail, program, program + 1, JAIL_EXECUTE);
}

void qemu_main(void)
{
	const struct qemu_settings *settings = spawn_read_settings(sizeof(*settings));
	struct jail jail;

	jail_begin(&jail);
	bind_system(&jail, settings->program);
	jail_bind(&jail, settings->machine.kernel, "kernel", JAIL_READ);
	copy_initramfs(settings->machine.initramfs_fd);
	offer_net_socket(settings->vhost_fds[DEVICE_NET]);
	jail_enter(&jail);

	struct strings command = build_command(settings);

	jail_lock(&jail,
		  &(struct jail_privileges){
			  .calls = (const struct jail_call *const[]){ qemu_calls, jail_thread_calls,
								      NULL },
		  });
	execve(settings->program, command.items, (char *[]){ NULL });
	die("cannot execute %s: %m; install the distribution's " ARCH_QEMU_PACKAGE,
	    settings->program);
}
