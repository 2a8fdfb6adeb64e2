/* Named sets of rules. Each allows what a package client needs to download, and no upload. */
#pragma once

#include "base/util.h"

enum preset {
	PRESET_APT,
	PRESET_ALPINE,
	PRESET_NPM,
	PRESET_NODE,
	PRESET_JSR,
	PRESET_PLAYWRIGHT,
	PRESET_PYPI,
	PRESET_CONDA,
	PRESET_CRATES,
	PRESET_RUSTUP,
	PRESET_GO,
	PRESET_MAVEN,
	PRESET_GRADLE,
	PRESET_RUBYGEMS,
	PRESET_NUGET,
	PRESET_COMPOSER,
	PRESET_GITHUB,
	PRESET_CONTAINERS,
	PRESET_COUNT,
};

#define PRESET_NAMES                                                                            \
	"@apt, @alpine, @npm, @node, @jsr, @playwright, @pypi, @conda, @crates, @rustup, @go, " \
	"@maven, @gradle, @rubygems, @nuget, @composer, @github and @containers"

struct preset_recipe {
	const char *name;
	/* Ends with NULL. A %s stands for each host that the client's own configuration names. */
	const char *const *rules;
};

extern const struct preset_recipe preset_recipes[PRESET_COUNT];

/* PRESET_COUNT if there is none of that name. */
enum preset preset_find(const char *name);
