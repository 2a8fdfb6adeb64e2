/* The file server's part of a jail. */
#pragma once

#include "base/jail/jail.h"
#include "policy/sharing.h"

extern const struct jail_call confine_calls[];

/* `kind` is for the workspace and its repository. The other shares are always read-only. */
void confine_bind_shares(struct jail *jail, const struct sharing *sharing, enum jail_access kind);

/* After jail_enter: makes the folder of the shares the current one, and returns it. */
int confine_enter_shares(void);
