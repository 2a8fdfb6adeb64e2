/* The folder of audit logs, with one file for each run. A run holds a lock on its own. */
#pragma once

#include <time.h>

#include "base/alloc.h"
#include "base/json.h"

#define LOG_SUFFIX ".jsonl"

/* Of the audit log and of --report. A reader passes over keys and events that it does not know. */
enum {
	EVENT_FORMAT_VERSION = 1
};

/* The caller frees these. */
char *logs_path(const char *run);
/* A new run's name. Names sort by time. */
char *logs_name_run(void);
char *logs_name_time(struct timespec time);

/* The runs that have a log, the oldest first. */
void logs_list(struct strings *runs);

/* The first event of a run, or NULL if it has none yet. */
json_t *logs_read_start(const char *run);

/* Makes and locks a run's file, or dies. */
int logs_create(const char *run);

/* Whether the run that writes this file is still going. */
bool logs_is_live(int fd);

/* Deletes the logs of ended runs that are too old, or too many. */
void logs_prune(void);
