/* What the supervisor does for a VM besides running its task: each report ends up here. */
#pragma once

#include "supervisor/approvals.h"
#include "supervisor/secrets/secrets.h"
#include "supervisor/services.h"
#include "workspace/undo/recorder.h"

struct dispatch {
	const struct sharing *sharing;
	struct audit audit;
	struct secrets secrets;
	struct approvals approvals;
	struct services services;
	struct recorder recorder;
	char *undo_refusal;  /* one since the supervisor last took it */
	char *authority;     /* the gateway's certificate, once that has come */
	struct buffer edits; /* the host's, as paths with NULs, until the supervisor takes them */
};

/*
 * Takes the reports that have come, of the kinds in the mask `permitted`. Says whether any bytes
 * had.
 */
bool dispatch_read(struct dispatch *dispatch, struct channel *reports, uint64_t permitted);

/* `guest` is the control channel, or NULL until the task runs. */
void dispatch_watch(const struct dispatch *dispatch, struct loop *loop,
		    const struct channel *guest);
void dispatch_turn(struct dispatch *dispatch, const struct loop *loop, struct channel *guest);

/* After the VM has gone. The audit log stays open. */
void dispatch_close(struct dispatch *dispatch);
