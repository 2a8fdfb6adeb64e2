/* The file server's part of a jail. */
#pragma once

#include "base/jail/jail.h"
#include "workspace/guard.h"

extern const struct jail_call confine_calls[];

/* `kind` is for the workspace and its repository. The other shares are always read-only. */
void confine_bind_shares(struct jail *jail, const struct sharing *sharing, enum jail_access kind);

/* After jail_enter: makes the folder of the shares the current one, and returns it. */
int confine_enter_shares(void);

/*
 * Completes a jail that the child has begun with the shares, and sets up a guard, which reports on
 * CHILD_REPORT_FD. The caller then scans. The parent must answer REPORT_WANT_PATH meanwhile.
 */
void confine_with_guard(struct jail *jail, struct guard *guard, const struct sharing *sharing,
			enum jail_access kind);
