/*
 * What a project's files say that it needs: lockfiles, version files, Dockerfiles and
 * devcontainer.json. They may come from a stranger, so a jailed child reads them, and each fact is
 * a suggestion that grants nothing.
 */
#pragma once

#include "base/alloc.h"

enum project_topic {
	PROJECT_PRESETS = 1 << 0,
	PROJECT_TOOLS = 1 << 1,
	PROJECT_CONTAINER = 1 << 2,
};

/* Where the comment names neither, `name` and `value` are empty. */
enum fact_kind {
	FACT_NOTICE, /* value: what is wrong with the file */

	FACT_PRESET, /* name */
	FACT_DOCKER, /* the file is for Docker */

	/* Of those about one tool, the first counts. */
	FACT_PIN,   /* name: a tool; value: the version that it is to have */
	FACT_RANGE, /* the same, with the versions that will do; empty for any */

	FACT_CONTAINER,	 /* value: why this devcontainer.json cannot be used, or empty */
	FACT_IMAGE,	 /* value */
	FACT_BUILD_WORD, /* value: an argument of docker build */
	FACT_DOCKERFILE, /* value: its content */
	FACT_VARIABLE,	 /* name, and a value that may have ${containerEnv:NAME} */
	FACT_COMMAND,	 /* name: its key; value: a line for the shell */
	FACT_IGNORED,	 /* name */
	FACT_KIND_COUNT,
};

struct fact {
	enum fact_kind kind;
	const char *name;
	const char *value;
	const char *file; /* from the workspace */
};

struct project {
	struct fact *facts;
	size_t count;
	struct buffer text; /* that they point into */
};

#define FOR_EACH_FACT(item, of) FOR_EACH_OF(const struct fact, item, (of)->facts, (of)->count)

/* `topics` is a mask of enum project_topic. Dies if the child fails. */
struct project project_read(const char *workspace, unsigned topics);
void project_free(struct project *project);

#define AUTO_PROJECT CLEANUP(project_free) struct project

/* The first fact of that kind, and with that name unless it is NULL; or NULL. */
const struct fact *project_find(const struct project *project, enum fact_kind kind,
				const char *name);

/* Runs in a child made by spawn_child. */
void project_main(void) NORETURN;
