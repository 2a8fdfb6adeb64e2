/* From the caller's options to the policy in force. */
#pragma once

#include "images/registries.h"

/*
 * Reads the files and then the options, so that those win, and last the repository's file. Adds the
 * agent, which `command` may name if it is not NULL, expands the presets and enforces the limits.
 * Dies on any mistake.
 */
void configure(struct policy *policy, struct npm_settings *npm, const struct strings *options,
	       char *command);

/* The last of those steps, for a policy that was made some other way. */
void configure_finish(struct policy *policy, struct npm_settings *npm);

/* Runs in a child made by spawn_child: splits the repository's file into lines. */
void splitter_main(void) NORETURN;
