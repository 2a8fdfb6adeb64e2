#include "workspace/diff/jail.h"

#include <fcntl.h>
#include <linux/capability.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "workspace/confine.h"
#include "workspace/host_tools.h"

struct host diff_jail_enter(struct jail *jail, const struct point_set *set,
			    const struct sharing *sharing)
{
	const struct jail_call *const calls[] = { confine_calls, host_tools_calls, NULL };

	if (!make_folders("." DIFF_SHARES, 0755))
		die("cannot make a folder in the jail: %m");
	changes_bind(jail, set);
	confine_bind_shares(jail, sharing, JAIL_READ);
	host_tools_bind(jail, &sharing->alternates);
	jail_enter(jail);

	const struct host host = { sharing, confine_enter_shares() };

	/* Git must not be able to speak for this process. Nor does it inherit the capability. */
	fcntl(CHILD_REPORT_FD, F_SETFD, FD_CLOEXEC);
	jail_lock(jail, &(struct jail_privileges){
				.calls = calls,
				/* A task may have left a file that its owner cannot read. */
				.capabilities = BIT(CAP_DAC_READ_SEARCH),
				.uid = sharing->owner_uid,
				.gid = sharing->owner_gid,
			});
	return host;
}
