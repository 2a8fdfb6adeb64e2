/* Sends a guest files of the host, but none that the file server would hide from it. */
#include <signal.h>

#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/report.h"
#include "protocol/tree.h"
#include "workspace/confine.h"
#include "workspace/copy.h"
#include "workspace/scan.h"

static bool admits(void *context, const char *path, mode_t type UNUSED)
{
	struct guard *guard = context;
	AUTO_FREE char *shared = sharing_from_host(guard->rules.sharing, path);

	if (!shared)
		return true;

	AUTO_SUBJECT subject = guard_subject(guard, shared);

	if (subject.info.hidden)
		report_send(CHILD_REPORT_FD, REPORT_READ, path, "it is hidden");
	return !subject.info.hidden;
}

void reader_main(void)
{
	const struct copy_settings *copy = spawn_read_settings(sizeof(*copy));
	const struct sharing *sharing = &copy->sharing;
	AUTO_FREE char *shared = sharing_from_host(sharing, copy->path);
	struct guard guard;
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	if (!shared && access(copy->path, F_OK) < 0)
		die("cannot copy %s: %m", copy->path);
	jail_begin(&jail);
	confine_with_guard(&jail, &guard, sharing, JAIL_READ);
	if (sharing->protection.hide.size > 0)
		scan_run(&guard);

	const struct tree tree = { .root_fd = guard.root_fd,
				   .within = shared ?: sharing->shares[sharing->count - 1].name,
				   .path = copy->path,
				   .admits = admits,
				   .context = &guard };

	_exit(!tree_send(copy->stream_fd, &tree));
}
