/* The command line, read by the table of settings. */
#pragma once

#include "policy/policy.h"

/*
 * Applies the flags in `arguments` that have SETTING_FIRST, or those that do not. Returns the
 * arguments that follow the flags. Dies on a mistake; prints the help and exits on --help.
 */
char **flags_apply(char **arguments, struct policy *policy, bool first);
