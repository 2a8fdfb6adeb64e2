/* The file of --report. It may be in the workspace, where a task must not be able to redirect it.
 */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

/* Before the task: removes an earlier file, and returns its folder, to be held until the end. Dies
 * on failure. */
int report_file_prepare(const char *path, const struct strings *writable);

/* The same, but it removes nothing. */
int report_file_check(const char *path, const struct strings *writable);

/* False after saying why. */
bool report_file_write(int folder, const char *path, const json_t *report);
