/* Policy files. These return NULL, or a message with the file, line and cause to be freed. */
#pragma once

#include "policy/policy.h"

#define REPOSITORY_POLICY_NAME ".hutch.ini"

struct policy_file {
	char *path;
	enum author author;
	struct buffer lines; /* as from ini_split */
};

struct policy_files {
	struct policy_file *items;
	size_t count;
};

void policy_files_free(struct policy_files *files);
#define AUTO_POLICY_FILES CLEANUP(policy_files_free) struct policy_files

/* Adds a file with no lines yet. */
struct policy_file *policy_files_add(struct policy_files *files, const char *path,
				     enum author author);
char *policy_files_read(struct policy_files *files, const char *path, enum author author);

char *policy_files_find_administrator(struct policy_files *files, const struct policy *policy);

/* The administrator's files, the user's own, and those in policy->files, in that order. */
char *policy_files_find(struct policy_files *files, const struct policy *policy);

/*
 * Applies the plain sections of all the files, then those of the workspace's projects, and then
 * the chosen profile's. The other projects and profiles are only checked.
 */
char *policy_files_apply(const struct policy_files *files, struct policy *policy);

/* The names of their profiles, added to `names`. */
void policy_files_list_profiles(const struct policy_files *files, struct strings *names);
