/*
 * Asking the guard about one path, without a VM. It has to search the workspace, so it is jailed.
 */
#pragma once

#include "policy/sharing.h"

struct probe_answer {
	bool allowed;
	char *reason; /* the caller frees it */
};

/*
 * Whether a task could write or read `path`, which is real and in a writable share. Says what the
 * search could not work out, and dies if it fails.
 */
struct probe_answer probe_ask(const struct sharing *sharing, const char *path, bool writing);

/* Runs in a child made by spawn_child. */
void probe_main(void) NORETURN;
