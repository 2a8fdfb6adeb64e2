/*
 * Tasks that are detached, or were: finding one, waiting for it and ending it. protocol/outputs.h
 * reads their output. client/connection.h says how errors come back.
 */
#pragma once

#include "client/connection.h"

/*
 * Gives the record of a task. `given` is as for names_choose; if NULL it is this folder's latest.
 * A `task` of 0 is that of 'hutch run -d', or else the newest.
 */
char *client_find_detached(const char *given, uint32_t task, json_t **record);

/* Whether just that name and number are of a detached task that has ended. */
bool client_has_ended(const char *name, uint32_t task);

/* Waits for its end, and renews `*record`. That has no "status" if the supervisor was killed. */
char *client_wait(json_t **record);

/*
 * Ends any task, attached or not, as 'hutch stop' would, and waits for that. A `task` of 0 is the
 * VM's first, or else the only one that runs.
 */
char *client_kill(const char *name, uint32_t task);
