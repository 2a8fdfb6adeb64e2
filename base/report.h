/* What a child tells the supervisor: the things that it refused, and what the user should know. */
#pragma once

#include <limits.h>

/* Each has a subject and a detail. Paths start at the workspace, if they are in it. */
enum report_kind {
	REPORT_UNLISTED,    /* HOST[:PORT] that no rule allows */
	REPORT_DENIED,	    /* HOST[:PORT] that a deny rule covers */
	REPORT_ADDRESS,	    /* ADDRESS:PORT that a name led to; the name */
	REPORT_MISMATCH,    /* HOST:PORT; what the connection said instead */
	REPORT_UNREACHABLE, /* HOST:PORT; why */
	REPORT_WRITE,	    /* a path; why it was refused */

	REPORT_BUILD_FILE, /* a path */
	REPORT_SYMLINK,	   /* a path; where it leads */
	REPORT_REBASE,	   /* the path of a rebase's list of steps */
	REPORT_COMMIT,	   /* a protected path; the commit that touches it */
	REPORT_STAGED,	   /* a protected path */
	REPORT_BEHIND,	   /* a protected path that differs from HEAD */
	REPORT_LEFT_OVER,  /* a protected path that HEAD no longer has */
	REPORT_UNREVIEWED, /* what could not be reviewed */
	REPORT_TRACKED,	   /* a hidden path that git tracks; said before the task starts */
	REPORT_KIND_COUNT,

	/* Not for the user. */
	REPORT_HOST_EDIT, /* a path that changed on the host, for the guest's watchers */
};

enum {
	REPORT_SIZE_LIMIT = PATH_MAX + 512
};

/* Sends the subject, a NUL and the detail, each cut to a length that the supervisor accepts. */
void report_send(int fd, enum report_kind kind, const char *subject, const char *detail);
