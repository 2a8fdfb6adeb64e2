/* What a distribution's installer and boot scripts would have set up. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/random.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/architecture.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"

#define HOST_NAME "hutch"

/* A lasting disk has most from its last boot, and writing them again would mean waiting for it. */
static bool is_in_place(const char *path, const void *content, size_t size)
{
	AUTO_BUFFER struct buffer old = {};
	struct stat status;

	return lstat(path, &status) == 0 && status.st_size == (off_t)size && status.st_uid == 0 &&
	       status.st_mode == (S_IFREG | 0644) && read_file(path, size, &old) &&
	       old.size == size && memcmp(old.data, content, size) == 0;
}

void system_put_file(const char *path, const void *content, size_t size)
{
	AUTO_FREE char *folder = xstrdup(path);

	if (is_in_place(path, content, size))
		return;
	/* It may be a symlink, and overlayfs would copy the old content up only to truncate it. */
	unlink(path);
	if (!make_folders(dirname(folder), 0755) || !write_file(path, content, size, 0644))
		die("cannot write %s: %m", path);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each folder that is missing
bool system_make_own_folders(const char *path, uid_t uid, gid_t gid)
{
	AUTO_FREE char *above = path_folder(path);

	return access(path, F_OK) == 0 || (system_make_own_folders(above, uid, gid) &&
					   mkdir(path, 0755) == 0 && chown(path, uid, gid) == 0);
}

static void put_text(const char *path, const char *text)
{
	system_put_file(path, text, strlen(text));
}

static struct sockaddr socket_address(uint32_t value)
{
	struct sockaddr_in inet = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(value) };
	struct sockaddr address;

	memcpy(&address, &inet, sizeof(address));
	return address;
}

void system_set_name(const char *name)
{
	AUTO_FREE char *line = xformat("%s\n", name);
	AUTO_FREE char *hosts = xformat("127.0.0.1 localhost\n127.0.1.1 %s\n::1 localhost\n", name);

	if (sethostname(name, strlen(name)) < 0)
		die("cannot set the host name: %m");
	put_text("/etc/hostname", line);
	put_text("/etc/hosts", hosts);
}

void system_set_up_network(void)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct ifreq address = { .ifr_name = "eth0", .ifr_addr = socket_address(GUEST_ADDRESS) };
	struct ifreq netmask = { .ifr_name = "eth0", .ifr_netmask = socket_address(GUEST_NETMASK) };
	struct ifreq up = { .ifr_name = "eth0", .ifr_flags = IFF_UP };
	struct rtentry route = {
		.rt_dst = socket_address(INADDR_ANY),
		.rt_genmask = socket_address(INADDR_ANY),
		.rt_gateway = socket_address(GUEST_ROUTER),
		.rt_flags = RTF_UP | RTF_GATEWAY,
	};

	/* IPv6 stays on the loopback interface, where servers expect it. */
	if (!write_file("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1", 1, 0) ||
	    ioctl(fd, SIOCSIFFLAGS, &loopback) < 0 || ioctl(fd, SIOCSIFADDR, &address) < 0 ||
	    ioctl(fd, SIOCSIFNETMASK, &netmask) < 0 || ioctl(fd, SIOCSIFFLAGS, &up) < 0 ||
	    ioctl(fd, SIOCADDRT, &route) < 0)
		die("cannot set up the network: %m");
}

void system_name_hosts(void)
{
	AUTO_FREE char *resolver =
		xformat("nameserver %s\n", inet_ntoa((struct in_addr){ htonl(GUEST_ROUTER) }));

	put_text("/etc/resolv.conf", resolver);
	system_set_name(HOST_NAME);
}

void system_open_devices(void)
{
	static const char all_groups[] = "0 2147483647";

	if (chmod("/dev/fuse", 0666) < 0 || chmod("/dev/net/tun", 0666) < 0 ||
	    !write_file("/proc/sys/net/ipv4/ping_group_range", all_groups, strlen(all_groups), 0))
		die("cannot open the devices to the user: %m");
}

/* At the top, so that it wins over an entry of the image's with the same name or number. */
static void prepend_line(const char *path, const char *line)
{
	AUTO_BUFFER struct buffer content = {};

	buffer_append(&content, line, strlen(line));

	bool known = read_file(path, 16 * MIB, &content) || errno == ENOENT;

	/* An earlier boot of this disk may have done it. */
	if (strstr(content.data + strlen(line), line))
		return;
	if (!known || !write_file(path, content.data, content.size, 0644))
		die("cannot add the user to %s: %m", path);
}

static void make_home(uid_t uid, gid_t gid)
{
	static const char *const skeleton[] = { ".bashrc", ".profile" };

	if (!make_folders(GUEST_HOME, 0755) || chown(GUEST_HOME, uid, gid) < 0)
		die("cannot create " GUEST_HOME ": %m");
	FOR_EACH(name, skeleton) {
		AUTO_FREE char *from = xformat("/etc/skel/%s", *name);
		AUTO_FREE char *to = xformat(GUEST_HOME "/%s", *name);
		AUTO_BUFFER struct buffer content = {};

		if (access(to, F_OK) < 0 && read_file(from, MIB, &content) &&
		    (!write_file(to, content.data, content.size, 0644) || chown(to, uid, gid) < 0))
			die("cannot write %s: %m", to);
	}
}

void system_add_user(uid_t uid, gid_t gid)
{
	const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
	AUTO_FREE char *user = xformat(GUEST_USER ":*:%u:%u::" GUEST_HOME ":%s\n", uid, gid, shell);
	AUTO_FREE char *group = xformat(GUEST_USER ":*:%u:\n", gid);

	prepend_line("/etc/passwd", user);
	prepend_line("/etc/group", group);
	put_text("/etc/sudoers.d/hutch", GUEST_USER " ALL=(ALL:ALL) NOPASSWD: ALL\n");
	chmod("/etc/sudoers.d/hutch", 0440);
	make_home(uid, gid);
}

void system_reseed(const void *seed, size_t size)
{
	AUTO_FREE struct rand_pool_info *entropy = xalloc(sizeof(*entropy) + size);
	AUTO_CLOSE int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);

	entropy->buf_size = (int)size;
	entropy->entropy_count = (int)size * CHAR_BIT;
	memcpy(entropy->buf, seed, size);
	if (ioctl(fd, RNDADDENTROPY, entropy) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
		die("cannot seed the kernel's random numbers: %m");
}

void system_warm_caches(const char *root)
{
	static const char *const patterns[] = { "/etc/ld.so.cache",
						"/lib/%s-linux-gnu/libc.so.6",
						"/lib/%s-linux-gnu/libtinfo.so.6",
						ARCH_LOADER,
						"/lib/ld-musl-%s.so.1",
						"/bin/sh",
						"/bin/bash",
						"/usr/bin/env" };
	struct utsname system;

	uname(&system);
	FOR_EACH(pattern, patterns) {
		AUTO_FREE char *name = xformat(*pattern, system.machine);
		AUTO_FREE char *path = xformat("%s%s", root, name);
		AUTO_BUFFER struct buffer content = {};

		read_plain_file(path, 4 * MIB, &content);
	}
	/* A clone would otherwise write all that is dirty again, to its own disk. */
	sync();
}
