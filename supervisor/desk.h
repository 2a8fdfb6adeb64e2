/* What the supervisor does for a VM besides running its task: each report ends up here. */
#pragma once

#include "supervisor/approvals.h"
#include "supervisor/secrets/secrets.h"
#include "supervisor/services.h"

struct desk {
	struct audit audit;
	struct secrets secrets;
	struct approvals approvals;
	struct services services;
	char *authority;     /* the gateway's certificate, once that has come */
	struct buffer edits; /* the host's, as paths with NULs, until the supervisor takes them */
};

/*
 * Takes the reports that have come, of the kinds in the mask `permitted`. Says whether any bytes
 * had.
 */
bool desk_read(struct desk *desk, struct channel *reports, uint64_t permitted);

/* `guest` is the control channel, or NULL until the task runs. */
void desk_watch(const struct desk *desk, struct loop *loop, const struct channel *guest);
void desk_turn(struct desk *desk, const struct loop *loop, struct channel *guest);

/* After the VM has gone. The audit log stays open. */
void desk_close(struct desk *desk);
