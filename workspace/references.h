/*
 * Finding the files that configuration names. These add paths as they are written, most of them
 * relative, and do not look at the disk. Too many is better than too few.
 */
#pragma once

#include "base/alloc.h"

/* The @path imports of an instruction file, but not those within code. */
void references_in_markdown(const char *text, struct strings *paths);

/* The words of a shell command. A leading variable, as in $PROJECT_DIR/x, becomes the dot. */
void references_in_command(const char *command, struct strings *paths);

/* The words of the hook and MCP commands in JSON, which may have comments and trailing commas. */
void references_in_json(const char *text, struct strings *paths);
void references_in_toml(const char *text, struct strings *paths);

/* Whether a word that names no file yet could name a script that is still to come. */
bool reference_looks_like_script(const char *word);
