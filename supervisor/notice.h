/* Telling the user that a question waits, on the task's terminal and on the desktop; and there too
 * that a detached task has ended. */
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

/* What these point to must last as long as the process. */
struct notice_end {
	const struct strings *writable;
	const char *vm;
	uint32_t task; /* 0 for the first */
	int status;
};

/* The first waits for the desktop, and the second never blocks. */
void notice_show_end(const struct notice_end *end);
void notice_give_end(const struct notice_end *end);
