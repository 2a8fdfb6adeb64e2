/* What a child tells the supervisor, and what the supervisor answers. */
#pragma once

#include <limits.h>

#include "base/channel.h"

/*
 * Each has a few fields of text: a subject, a detail, and perhaps more. Paths start at the
 * workspace, if they are in it. A rule is its index, or empty. A request is spelled like a rule.
 */
enum report_kind {
	/* For the exit report, and the audit log. */
	REPORT_UNLISTED,	 /* HOST[:PORT] that no rule allows */
	REPORT_DENIED,		 /* HOST[:PORT]; the name that led to it, if any; the rule */
	REPORT_ADDRESS,		 /* ADDRESS:PORT that a name led to; the name */
	REPORT_MISMATCH,	 /* HOST:PORT; what the connection said instead */
	REPORT_REQUEST_UNLISTED, /* as REPORT_REQUEST */
	REPORT_REQUEST_REFUSED,	 /* as REPORT_REQUEST */
	REPORT_UNREACHABLE,	 /* HOST:PORT; why */
	REPORT_NO_SECRET,	 /* its name; why it could not be had */
	REPORT_SSH_REFUSED,	 /* what was asked of the agent; why */
	REPORT_UNAPPROVED,	 /* HOST:PORT or a path; how the question ended; its kind */
	REPORT_READ,		 /* a path outside the workspace; why it was refused */
	REPORT_WRITE,		 /* a path; why it was refused */

	REPORT_BUILD_FILE, /* a path */
	REPORT_REFERENCED, /* a path that the task changed; the FILE:LINE that points to it */
	REPORT_SYMLINK,	   /* a path; where it leads */
	REPORT_REBASE,	   /* the path of a rebase's list of steps */
	REPORT_COMMIT,	   /* a protected path; the commit that touches it */
	REPORT_STAGED,	   /* a protected path; its working tree, if that is not the workspace's */
	REPORT_BEHIND,	   /* the same, for one that differs from HEAD */
	REPORT_LEFT_OVER,  /* a protected path that HEAD no longer has */
	REPORT_UNREVIEWED, /* what could not be reviewed */
	REPORT_TRACKED,	   /* a hidden path that git tracks; said before the task starts */
	REPORT_UNSCANNED,  /* a path of configuration; why what it points to is not known */
	REPORT_FINDING_COUNT,

	/* For the audit log alone. */
	REPORT_LOOKUP = REPORT_FINDING_COUNT, /* a name; the query's type; the answer */
	REPORT_CONNECTED,		      /* HOST:PORT; the peer's ADDRESS:PORT; the rule */
	REPORT_CLOSED,			      /* HOST:PORT; bytes sent; bytes received */
	REPORT_REQUEST,	    /* the request; why it was refused; the rule; method; HOST:PORT; path */
	REPORT_DECLINED,    /* as REPORT_REQUEST: its client is told to send it another way */
	REPORT_SECRET_USED, /* its name; HOST:PORT */
	REPORT_SECRET_EXPOSED, /* its name */
	REPORT_SSH_SIGNED,     /* HOST:PORT; the key's fingerprint */
	REPORT_APPROVED,       /* as REPORT_UNAPPROVED */
	REPORT_PUBLISHED,      /* the host's port; the guest's */
	REPORT_UPDATE,	       /* what was done to a running VM; to which rule or port */
	REPORT_EXEC,	       /* the start of its command; the task's number */
	REPORT_EXEC_ENDED,     /* the task's number; its status */
	REPORT_RESET,	       /* the VM's name */
	REPORT_AUDITED_COUNT,

	/* For the supervisor to act on. */
	REPORT_HOST_EDIT = REPORT_AUDITED_COUNT, /* a path that changed on the host */
	REPORT_AUTHORITY,			 /* the gateway's certificate, as PEM */
	REPORT_WANT_SECRET,			 /* its name */
	REPORT_ASK_CONNECTION,			 /* HOST:PORT; a ticket for the answer */
	REPORT_ASK_READ,			 /* a real path; a ticket for the answer */
	REPORT_WANT_PATH,      /* a path outside the shares; see workspace/route.h */
	REPORT_WANT_POINT,     /* see workspace/undo/recorder.h, as for the next two */
	REPORT_WANT_LINK,      /* a file in a share; its inode */
	REPORT_WANT_LINK_BACK, /* a new name in a share; an inode; the point that has its link */
	REPORT_NOT_PUT,	       /* a path that an undo left as it was; why */
	REPORT_UNDONE,	       /* a path that it has put back; "restored" or "removed"; a remark */
	REPORT_COPIED,	       /* the files that a new copy has so far; their bytes */
	REPORT_APPLIED,	 /* a path; "changed", "added", "deleted", "folder", or empty and why not */
	REPORT_CONFLICT, /* a path that both a copy and the workspace have changed; how */

	/* For the summary of a task's changes. */
	REPORT_CHANGE_COUNT, /* what was counted; the number */
	REPORT_CHANGED_PATH, /* a path; how it changed; the one that it was renamed from */
	REPORT_CHANGED_REF,  /* the fields of a struct ref_change */
	REPORT_HEAD,	     /* the branch; the commit */

	/* From the supervisor. */
	ANSWER_SECRET,	  /* its name; for how many milliseconds it holds; its value */
	ANSWER_NO_SECRET, /* its name */
	ANSWER_YES,	  /* the ticket */
	ANSWER_NO,	  /* the ticket */
	ANSWER_PATH,	  /* where it enters a writable share, or nothing */
	REPORT_KIND_COUNT,
	ANSWER_RULE = REPORT_KIND_COUNT, /* not text, but a struct net_rule_change */
};

enum {
	REPORT_FIELD_LIMIT = 6,
	REPORT_SIZE_LIMIT = REPORT_FIELD_LIMIT * (PATH_MAX + 1),
};

struct report {
	enum report_kind kind;
	const char *fields[REPORT_FIELD_LIMIT]; /* NULL counts as empty */
};

/* Sends a report and waits for room. Each field is cut to a length that the supervisor accepts. */
void report_write(int fd, const struct report *report);
#define report_send(fd, kind, ...) report_write(fd, &(struct report){ kind, { __VA_ARGS__ } })

/* Queues an answer, whole. */
void report_put(struct channel *channel, const struct report *report);

/* False if the message is not a report. The fields point into it, and none is NULL. */
bool report_read(const struct message *message, struct report *report);
