/*
 * Finding the files that configuration names. These readers do not look at the disk. They accept
 * any text, since the program that reads the file may be more lenient than its format's standard,
 * and they take time in proportion to it. Too many references are better than too few.
 */
#pragma once

#include "base/alloc.h"

enum reference_kind {
	REFERENCE_IMPORT,   /* an agent reads it as instructions */
	REFERENCE_SCRIPT,   /* it is run or obeyed, or would be if it existed */
	REFERENCE_SOURCED,  /* the same, by the shell that names it */
	REFERENCE_INCLUDE,  /* more settings of the same kind */
	REFERENCE_ARGUMENT, /* it counts only if it is a file */
	REFERENCE_LIKELY,   /* an argument that looks like a script, so it counts unless it is a
			       folder */
	REFERENCE_UNKNOWN,  /* `path` is the text that could not be worked out */
};

struct reference {
	enum reference_kind kind;
	const char *path;   /* absolute, but with its symlinks and dots */
	const char *folder; /* for a sourced file: where its commands run */
	unsigned line;
};

/* Whose settings a file holds, which decides what its keys mean. */
enum dialect {
	DIALECT_AGENT,
	DIALECT_CRUSH, /* an agent that also runs $(...) in any value */
	DIALECT_EDITOR,
	DIALECT_CONTAINER,
	DIALECT_HOOK_MANAGER,
	DIALECT_MISE,
	DIALECT_VCS,
};

/* A file that is being read. Its folders are absolute. */
struct source {
	const char *folder;  /* that holds it */
	const char *project; /* where its commands run */
	const char *top;     /* of that folder's git repository */
	const char *home;
	enum dialect dialect;
	void (*found)(void *context, const struct reference *reference);
	void *context;
};

/* Reports `path` as it is written in the file, where it starts at `folder` or at ~. */
void source_report(const struct source *source, enum reference_kind kind, const char *folder,
		   const char *path, unsigned line);

/* Imports outside code, the commands in front matter, and !`command`. */
void references_in_markdown(const struct source *source, const char *text);

/* For a file of another kind that is imported: only its imports of Markdown. */
void references_in_imported(const struct source *source, const char *text);

/* JSON may have comments and trailing commas. */
void references_in_json(const struct source *source, const char *text);
void references_in_toml(const struct source *source, const char *text);
void references_in_yaml(const struct source *source, const char *text);
void references_in_hgrc(const struct source *source, const char *text);
void references_in_shell(const struct source *source, const char *text);

enum command_use {
	COMMAND_SCRIPTS,   /* only what it runs counts */
	COMMAND_ARGUMENTS, /* and any file that it is given */
	COMMAND_PERHAPS,   /* the same, for a value that may be no command at all */
};

struct command_text {
	const char *text;   /* a carriage return in it ends a command, but counts as no line */
	const char *folder; /* where it runs, as written; or NULL for the project */
	unsigned line;
	enum command_use use;
};

void references_in_command(const struct source *source, const struct command_text *command);

/* Whether a file of this name is Markdown or plain text. */
bool reference_is_text(const char *path);
