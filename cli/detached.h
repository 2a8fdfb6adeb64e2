/* Showing what is kept of a detached task. These take a record from client/detached.h. */
#pragma once

#include "base/json.h"

/* Prints its output so far, or with `follows` until it has ended. */
void detached_print_output(const json_t *record, bool follows);

/* Waits for its end, prints its report, and returns its status. Renews `*record`. */
int detached_report(json_t **record);
