#include "workspace/confine.h"

#include <fcntl.h>
#include <linux/capability.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "workspace/route.h"

const struct jail_call confine_calls[] = {
	JAIL_ALLOW(openat2),
	JAIL_ALLOW(openat),
	JAIL_ALLOW(newfstatat),
	JAIL_ALLOW(fstat),
	JAIL_ALLOW(fstatfs),
	JAIL_ALLOW(getdents64),
	JAIL_ALLOW(readlinkat),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(pwritev2),
	JAIL_ALLOW(fallocate),
	JAIL_ALLOW(ftruncate),
	JAIL_ALLOW(fsync),
	JAIL_ALLOW(fdatasync),
	JAIL_ALLOW(fchmod),
	JAIL_ALLOW(utimensat),
	JAIL_ALLOW(fgetxattr),
	JAIL_ALLOW(flistxattr),
	JAIL_ALLOW(fsetxattr),
	JAIL_ALLOW(fremovexattr),
	JAIL_ALLOW(mkdirat),
	JAIL_ALLOW(mknodat),
	JAIL_ALLOW(symlinkat),
	JAIL_ALLOW(linkat),
	JAIL_ALLOW(unlinkat),
	JAIL_ALLOW(renameat),
	JAIL_ALLOW(renameat2),
	JAIL_ALLOW(inotify_add_watch),
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(recvmsg),
	JAIL_ALLOW(copy_file_range),
	JAIL_ALLOW(pread64),
	JAIL_ALLOW(pwrite64),
	JAIL_ALLOW(dup),
	JAIL_ALLOW(memfd_create),
	JAIL_ALLOW_IF(fcntl, 1, F_ADD_SEALS),
	JAIL_END,
};

static void conceal(struct jail *jail, const struct sharing *sharing, const struct share *share,
		    const char *target)
{
	FOR_EACH_PATTERN(path, &sharing->concealed) {
		const char *rest = path_beneath(share->path, path);
		AUTO_FREE char *place = rest ? xformat("%s/%s", target, rest) : NULL;

		if (place && !make_folders("empty", 0755))
			die("cannot make a folder in the jail: %m");
		if (place)
			jail_bind(jail, "empty", place, JAIL_READ);
	}
}

void confine_bind_shares(struct jail *jail, const struct sharing *sharing, enum jail_access kind)
{
	for (const struct share *share = sharing->shares; share < sharing->shares + sharing->count;
	     share++) {
		AUTO_FREE char *source = sharing_source(sharing, share);
		AUTO_FREE char *target = xformat("shares/%s", share->name);
		enum jail_access access = share->kind == SHARE_TRANSCRIPTS ? JAIL_WRITE : kind;

		jail_bind(jail, source, target, share->kind == SHARE_READ ? JAIL_READ : access);
		conceal(jail, sharing, share, target);
	}
}

int confine_enter_shares(void)
{
	int fd = chdir("/shares") == 0 ? open(".", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		die("cannot enter the shares in the jail: %m");
	return fd;
}

void confine_with_guard(struct jail *jail, struct guard *guard, const struct sharing *sharing,
			enum jail_access kind)
{
	confine_bind_shares(jail, sharing, kind);
	jail_enter(jail);
	guard_init(guard, sharing, confine_enter_shares(), CHILD_REPORT_FD, -1);
	guard->find_entrance = route_ask_parent;
	jail_lock(jail, &(struct jail_privileges){
				.calls = (const struct jail_call *const[]){ confine_calls, NULL },
				/* To see, or to do, what the vm process does. */
				.capabilities = kind == JAIL_WRITE ? BIT(CAP_DAC_OVERRIDE)
								   : BIT(CAP_DAC_READ_SEARCH),
				.uid = sharing->owner_uid,
				.gid = sharing->owner_gid,
			});
}
