/*
 * hutch-files OPERATION JSON: the work on files of hutch serve, done here so that it needs nothing
 * in the image and can do nothing that the guest could not. The JSON is that of E2B's request. It
 * prints a line, which is {} or has a "status" as in HTTP and a "message", and after {} the answer.
 */
#pragma once

#include "base/json.h"

/*
 * For root, before it becomes a user and executes `program`. If that is this one, no file's mode
 * will stop it, though what it makes is the user's. Programs for E2B count on both.
 */
bool files_prepare_process(const char *program);

/* With errno. */
void files_fail(const char *path) NORETURN;
void files_refuse(const char *message) NORETURN;
void files_accept(void);

void files_print(json_t *value); /* which it takes over */
json_t *files_text(const char *text);

/* A path that starts at /, at the home folder, or where the task does. To be freed. */
char *files_resolve(const char *given);

void files_write(const json_t *request);
void files_watch(const json_t *request);
