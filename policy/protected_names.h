/* The names that programs on the host give a meaning to. */
#pragma once

#include "policy/protect.h"

/*
 * A rule whose parent is ZONE_OPEN holds in every folder, and one whose parent is ZONE_GIT in
 * submodules too. A name may have one *. One that ends with a dot takes json, jsonc, toml, yaml or
 * yml after that.
 */
struct name_rule {
	enum zone parent;
	const char *name;
	enum zone zone;
	enum lift lift;
	bool common_word; /* in another letter case it is an ordinary name */
};

/* The rules that can match a name, by whether it starts with a dot. Each list ends with no name. */
extern const struct name_rule dotted_name_rules[], plain_name_rules[];
