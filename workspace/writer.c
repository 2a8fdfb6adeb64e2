/* The one writer, besides the file server, of bytes that a guest chose. */
#include <fcntl.h>

#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/report.h"
#include "protocol/tree.h"
#include "workspace/confine.h"
#include "workspace/copy.h"
#include "workspace/git/vet.h"
#include "workspace/scan.h"

struct writer {
	const struct copy_settings *copy;
	struct guard guard;
};

/* What the file server would vet or allow, but a copy has no business with. */
static const char *why_left_out(struct writer *writer, const char *path, const char *shared)
{
	AUTO_SUBJECT subject = guard_subject(&writer->guard, shared);

	if (zone_is_git(subject.info.zone))
		return "a repository is never copied out";
	FOR_EACH(own, writer->copy->own_folders)
		if (path_beneath(*own, path))
			return "hutch keeps its policy or state there";
	return path_beneath(FOLDER_SYSTEM_POLICY, path) ? "hutch keeps its policy there" : NULL;
}

static bool admits(void *context, const char *path, mode_t type)
{
	struct writer *writer = context;
	struct guard *guard = &writer->guard;
	AUTO_FREE char *shared = sharing_from_host(&writer->copy->sharing, path);
	const char *reason = why_left_out(writer, path, shared);
	mode_t old_type = host_type(guard_host(guard), path);

	if (reason) {
		report_send(CHILD_REPORT_FD, REPORT_WRITE, path, reason);
		return false;
	}
	if (S_ISDIR(type) && S_ISDIR(old_type))
		return guard_file(guard, shared, type) == 0;
	return guard_unvetted(guard, shared, guard_make(guard, shared, type, NULL)) == 0 &&
	       (!old_type || guard_remove(guard, shared, old_type) == 0);
}

void writer_main(void)
{
	const struct copy_settings *copy = spawn_read_settings(sizeof(*copy));
	const char *within = path_beneath(copy->writable, copy->path);
	struct writer writer = { copy };
	mode_t mask = umask(0);
	struct jail jail;

	if (access(copy->writable, F_OK) < 0)
		die("cannot store %s: %m", copy->path);
	jail_begin(&jail);
	jail_bind(&jail, copy->writable, "target", JAIL_WRITE);
	umask(mask);
	confine_with_guard(&jail, &writer.guard, &copy->sharing, JAIL_READ);
	if (copy->is_project)
		scan_run(&writer.guard);
	else
		scan_run_for(&writer.guard, copy->path);

	const struct tree tree = { open("/target", O_PATH | O_DIRECTORY | O_CLOEXEC),
				   *within ? within : ".",
				   copy->path,
				   TREE_HOST_STAGING_PREFIX,
				   admits,
				   &writer };

	_exit(!tree_receive(copy->stream_fd, &tree));
}
