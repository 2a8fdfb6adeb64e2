/* Telling the user that a question waits, on the task's terminal and on the desktop. */
#pragma once

#include "base/alloc.h"

/* All zeros has said nothing yet. */
struct notice {
	_Atomic bool busy;
	int64_t quiet_until;
	const struct strings *writable;
	char *text;
};

/*
 * Never blocks. It says nothing, and returns false, if it has just spoken. `notice` must last as
 * long as the process.
 */
bool notice_give(struct notice *notice, const struct strings *writable, const char *text);
