/* What of the host's files outside the workspace may be shared, or asked about. Paths are real. */
#pragma once

#include "policy/policy.h"

/*
 * The deny-read or secret's file that is at or above `path`, or with `beneath` below it; or NULL.
 */
const struct entry *outside_find_denial(const struct policy *policy, const char *path,
					bool beneath);

/* Whether it lies in one of hutch's own folders, or holds one. */
bool outside_overlaps_hutch(const char *path);

/* NULL if a path, as the user gave it, can be mounted in a guest; and otherwise why not. */
const char *outside_why_unshareable(const char *given);

/* NULL if the user may be asked whether the task can read it, and otherwise why not. */
const char *outside_why_unaskable(const struct policy *policy, const struct sharing *sharing,
				  const char *path);
