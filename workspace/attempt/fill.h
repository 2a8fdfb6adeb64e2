/*
 * Filling a new attempt, in a jail that has the shares read-only. What the file server would hide
 * is left out, and so are sockets, devices and git's lock files.
 */
#pragma once

#include "policy/sharing.h"

struct fill_totals {
	uint64_t files, bytes;
};

/*
 * Copies the shares up to SHARE_GIT into the empty `folder`. Unless `is_quiet`, it shows how far it
 * is, and names what it cannot read. Returns NULL, or the problem, to be freed.
 */
char *fill_run(const struct sharing *sharing, const char *folder, bool is_quiet,
	       struct fill_totals *totals);

void fill_main(void) NORETURN;
