/* What a child tells the supervisor about the things that it refused. */
#pragma once

enum report_kind {
	REPORT_UNLISTED,    /* HOST[:PORT] that no rule allows */
	REPORT_DENIED,	    /* HOST[:PORT] that a deny rule covers */
	REPORT_ADDRESS,	    /* ADDRESS:PORT that a name led to; the name */
	REPORT_MISMATCH,    /* HOST:PORT; what the connection said instead */
	REPORT_UNREACHABLE, /* HOST:PORT; why */
	REPORT_WRITE,	    /* a path in the workspace */
	REPORT_KIND_COUNT,
};

/* Sends the subject, a NUL and the detail, each cut to a length that the supervisor accepts. */
void report_send(int fd, enum report_kind kind, const char *subject, const char *detail);

enum {
	REPORT_SIZE_LIMIT = 1024
};
