/*
 * Asking the guard about one path, without a VM. It has to search the workspace, so it is jailed.
 */
#pragma once

#include "policy/sharing.h"

struct probe_settings {
	struct sharing sharing;
	char path[PATH_MAX]; /* real, and in the workspace or its repository */
};

/* The first byte that it prints. After PROBE_PROTECTED comes the reason. */
enum probe_answer {
	PROBE_OPEN = 'o',
	PROBE_VETTED = 'v',
	PROBE_PROTECTED = 'p',
};

/* Runs in a child made by spawn_child. */
void probe_main(void) NORETURN;
