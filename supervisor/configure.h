/* From a command's arguments to the policy in force. */
#pragma once

#include "cli/flags.h"
#include "images/registries.h"

/*
 * Reads the files and then the flags, so that those win, and last the repository's file. Adds the
 * agent, expands the presets and enforces the limits. Returns the operands, or dies on any mistake.
 */
struct strings configure(struct policy *policy, struct npm_settings *npm, const struct usage *usage,
			 char **arguments);

/* The last of those steps, for a policy that was made some other way. */
void configure_finish(struct policy *policy, struct npm_settings *npm);

/* Runs in a child made by spawn_child: splits the repository's file into lines. */
void splitter_main(void) NORETURN;
