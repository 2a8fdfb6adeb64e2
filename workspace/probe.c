#include "workspace/probe.h"

#include <stdio.h>

#include "base/jail/spawn.h"
#include "workspace/confine.h"
#include "workspace/git/vet.h"
#include "workspace/scan.h"

void probe_main(void)
{
	const struct probe_settings *settings = spawn_read_settings(sizeof(*settings));
	const struct sharing *sharing = &settings->sharing;
	struct guard guard;
	struct jail jail;

	jail_begin(&jail);
	confine_with_guard(&jail, &guard, sharing, JAIL_READ);
	scan_run(&guard);

	struct subject subject = guard_subject(&guard, sharing_from_host(sharing, settings->path));
	mode_t type = host_type(guard_host(&guard), settings->path) ?: S_IFREG;
	const char *reason = subject.info.escapes ? NULL : guard_why_protected(&subject, type);
	enum probe_answer answer = repository_vets(&subject, type) ? PROBE_VETTED : PROBE_OPEN;

	_exit(dprintf(STDOUT_FILENO, "%c%s", reason ? PROBE_PROTECTED : answer, reason ?: "") < 0);
}
