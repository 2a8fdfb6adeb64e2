/* Policy files. These return NULL, or a message with the file, line and cause to be freed. */
#pragma once

#include "policy/policy.h"

enum file_role {
	FILE_USER,
	FILE_ADMINISTRATOR, /* may only tighten */
};

char *policy_read_file(struct policy *policy, const char *path, enum file_role role);

/* The administrator's files, the user's own, and those in policy->files, in that order. */
char *policy_read_files(struct policy *policy);
