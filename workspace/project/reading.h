/* What the parts of the child that reads a project share. It works in the workspace. */
#pragma once

#include <limits.h>

#include "workspace/project/project.h"

enum {
	PROJECT_FACT_LIMIT = 4096,
	PROJECT_OUTPUT_LIMIT = 4 * MIB,
};

struct project_settings {
	char workspace[PATH_MAX];
	char top[PATH_MAX]; /* of its repository, or the workspace again */
	unsigned topics;
	uid_t uid;
	gid_t gid;
};

struct reading {
	const struct project_settings *settings;
	struct strings files; /* the nearest first */
	struct buffer output; /* four strings for each fact, the first its kind as a letter */
	size_t count;
};

void reading_add(struct reading *reading, struct fact fact);

/*
 * A file's text without a byte order mark, to be freed. NULL if it is missing, and after a notice
 * if it cannot be read or is larger than `limit`.
 */
char *reading_load(struct reading *reading, const char *file, size_t limit);

void reading_find_presets(struct reading *reading);
/* For the text of a Dockerfile or a command. */
void reading_find_presets_in_commands(struct reading *reading, const char *file, const char *text);
void reading_find_tools(struct reading *reading);
void reading_find_container(struct reading *reading);
