/* --write: further folders that the task writes, under the workspace's guard. */
#pragma once

#include "base/channel.h"
#include "policy/file.h"

/*
 * Once all the settings are read, and before anything else is trusted: adds the folders to
 * policy->writable, and extends the user's patterns to them. It leaves in policy->writes only those
 * that need a share, as absolute paths. Dies if one may not be written, or if the task could change
 * one of `files` through it, or where `workspace`, as the user gave it, leads.
 */
void writes_settle(struct policy *policy, const struct policy_files *files, const char *workspace);

/* The part of that which extends the patterns. */
void writes_extend_patterns(struct policy *policy);

/* Adds their shares, after the workspace's repository and before any other. */
void writes_plan(const struct policy *policy, struct sharing *sharing, struct channel *config);
