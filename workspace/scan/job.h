/* What the parts of the scan share. Paths are on the host. */
#pragma once

#include "workspace/guard.h"
#include "workspace/host.h"
#include "workspace/syntax/references.h"

enum syntax {
	SYNTAX_NONE,
	SYNTAX_MARKDOWN,
	SYNTAX_IMPORTED, /* a file of another kind that instructions import */
	SYNTAX_JSON,
	SYNTAX_TOML,
	SYNTAX_YAML,
	SYNTAX_SHELL,
	SYNTAX_HGRC,
	SYNTAX_GIT_CONFIG,
	SYNTAX_GIT_POINTER,
};

struct format {
	enum syntax syntax;
	enum dialect dialect;
};

/* A folder to list, a symlink to follow or a file to read. One path may have several. */
struct job {
	const char *path;
	const char *project; /* where its commands run */
	struct format format;
	enum zone zone; /* under which a folder's names are judged */
};

struct scan {
	struct guard *guard;
	struct host host;
	char *scope;		    /* or NULL */
	struct path_table jobs;	    /* of struct kept_job */
	struct path_table lookups;  /* of struct lookup: the names that the files led to */
	struct path_table reported; /* what could not be worked out */
	struct path_table told;	    /* to the review process */
	struct kept_job *queue;
	size_t folder_count;
	int64_t finished_ms; /* 0 until the first search has */
};

/* scan.c */
/* Has the job done, unless it has been. */
void scan_add_job(struct scan *scan, const struct job *job);
/* Tells the user that it is not known what `path` points to, and why. */
void scan_report(struct scan *scan, const char *path, const char *format, ...) PRINTF(3);

/* targets.c */
/* The type of a file in a writable share, or 0. Should that change, all files are read again. */
mode_t target_type(struct scan *scan, const char *path);
/* Whether any lookup would now have another result. */
bool targets_have_changed(struct scan *scan);
void targets_forget(struct scan *scan);
/* Where an absolute path ends, to be freed; NULL if that is in no writable share. */
char *target_resolve(struct scan *scan, const char *path);
/* The same, and keeps the way there as it is. */
char *target_keep_way(struct scan *scan, const char *path, struct cause cause);
/* The same, and marks the end. Unless `then` is NULL, that job is added with the end as its path.
 */
bool target_follow(struct scan *scan, const char *path, struct mark mark, const struct job *then);
void target_follow_link(struct scan *scan, const struct job *job);

/* files.c */
struct format format_of(const struct subject *file);
void file_search(struct scan *scan, const struct job *job);

/* Has the readers in syntax/ report to the scan. */
struct reading {
	struct source source;
	struct scan *scan;
	const struct job *job;
	char *folder, *top;
	bool has_reported;
};

void reading_begin(struct reading *reading, struct scan *scan, const struct job *job);
void reading_end(struct reading *reading);

/* git.c */
void git_search_config(struct scan *scan, const struct job *job, const char *text);
void git_search_pointer(struct scan *scan, const struct job *job, const char *text);
