/* What 'hutch diff', 'undo' and 'apply' are to act on: RUN, --since and the paths after "--". */
#pragma once

#include "cli/flags.h"
#include "protocol/attempts.h"
#include "workspace/undo/selection.h"

struct choice {
	struct strings options;	 /* of the policy */
	struct strings switches; /* the command's own that were given */
	struct strings paths;	 /* as they were given */
	char *run;		 /* or NULL */

	struct attempt attempt; /* if RUN names a copy; all of its points are then chosen */
	struct points all;
	struct points chosen; /* copies of some of those, which own nothing */
	struct point_set set;
	struct sharing sharing;	    /* with no protection yet */
	struct buffer shared_paths; /* `paths` as struct change has them, each with its NUL */
};

/* usage->switches must have "--since". Dies on a mistake. The result lasts as long as the process.
 */
struct choice *choice_read(const struct usage *usage, char **arguments);

bool choice_has(const struct choice *choice, const char *name_of_switch);

/* Fills in the rest. False, after saying so, if there are no changes to act on. Dies on a mistake.
 */
bool choice_find(struct choice *choice);

/* Gives `sharing` the user's rules as they are now, with those of the command line. */
void choice_protect(struct choice *choice, const char *command);
