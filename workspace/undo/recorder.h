/*
 * The parent's half of keeping old states. A jailed child cannot reach the store of points. It asks
 * for the current one at its first change, and is handed the two files that it fills. Nor can it
 * link a file out of a share, since that is a mount of its own, so it asks for that too.
 *
 * The child waits for each answer, which is a struct recorder_answer and no report.
 */
#pragma once

#include "policy/sharing.h"
#include "protocol/points.h"
#include "protocol/report.h"

/* The start of the reason for refusing a change that could not be undone. */
#define UNDO_REFUSAL "its old state cannot be kept"

struct recorder_answer {
	int error;	    /* an errno, or 0 */
	uint64_t allowance; /* with a point: the bytes that its journal and copies may take */
};

struct recorder {
	const struct sharing *sharing;
	char *store;
	struct point point; /* the one that takes the next change */
	uint64_t limit;
	uint64_t spent;	   /* by the run's earlier points */
	int folder_fd;	   /* of the point that the child has, or -1 */
	int journal_fd;	   /* likewise */
	bool is_current;   /* that point is `point` */
	bool has_recorded; /* any point at all; this outlasts recorder_close */
	bool is_for_good;  /* see recorder_keep_for_good */
	int64_t expiry_ms; /* when to look for expired points again */
};

/* The first point is named after the run. `vm` may be NULL. Nothing is written yet. */
void recorder_init(struct recorder *recorder, const struct sharing *sharing, const char *project,
		   const char *run, const char *vm, uint64_t limit);

/* Changes from now on are that task's. */
void recorder_begin_task(struct recorder *recorder, uint32_t task, const char *command);

/*
 * For a copy: the point goes to `store`, which the recorder then owns and where nothing expires.
 * All the run's tasks share it, so it keeps each path once, and needs no limit.
 */
void recorder_keep_for_good(struct recorder *recorder, char *store);

/* Answers REPORT_WANT_POINT or REPORT_WANT_LINK on the child's socket. */
void recorder_answer(struct recorder *recorder, int child_fd, const struct report *report);

/* The same for REPORT_WANT_LINK_BACK. The third field must be the name of one of `points`. */
void recorder_link_back(const struct recorder *recorder, int child_fd, const struct report *report,
			const struct points *points);

/* After all of a point is undone: parts it from the files in use that it still has links to. */
void recorder_let_go(const struct point *point);

void recorder_close(struct recorder *recorder);

/* In the child: sends the report, and waits. The descriptors that come along are the caller's. */
struct recorder_answer recorder_ask(int parent_fd, const struct report *report, int fds[2]);

/* Up to this size a file is copied where a link would stay tied to a file in use. */
#define UNDO_COPY_LIMIT (256 * MIB)
