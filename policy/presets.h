/* Named sets of rules. Each allows what a package client needs to download, and no upload. */
#pragma once

#include "base/util.h"

enum preset {
	PRESET_APT,
	PRESET_NPM,
	PRESET_PYPI,
	PRESET_CRATES,
	PRESET_GO,
	PRESET_MAVEN,
	PRESET_GITHUB,
	PRESET_CONTAINERS,
	PRESET_COUNT,
};

struct preset_recipe {
	const char *name;
	/* Ends with NULL. A %s stands for each host that the client's own configuration names. */
	const char *rules[12];
};

extern const struct preset_recipe preset_recipes[PRESET_COUNT];

/* PRESET_COUNT if there is none of that name. */
enum preset preset_find(const char *name);
