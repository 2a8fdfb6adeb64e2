/* Which values in a file of settings are commands or paths. */
#include <fnmatch.h>

#include "base/text.h"
#include "workspace/syntax/document.h"
#include "workspace/syntax/references.h"

enum meaning {
	MEANING_NONE,
	MEANING_PROGRAM,    /* a command, or its words; "args" beside it has more of those */
	MEANING_LINES,	    /* a command, or a list of them */
	MEANING_COMMANDS,   /* so is every value beneath it */
	MEANING_FOLDER,	    /* where the commands beside and beneath it run */
	MEANING_PATH,	    /* one or a list, of the row's kind */
	MEANING_UNFOLLOWED, /* it names commands that are kept elsewhere */
	MEANING_ASKED,	    /* nothing beneath it runs unless the user asks for it */
};

#define AGENTS (BIT(DIALECT_AGENT) | BIT(DIALECT_CRUSH))
#define EDITORS BIT(DIALECT_EDITOR)
#define HOOKS BIT(DIALECT_HOOK_MANAGER)
#define MISE BIT(DIALECT_MISE)

/* The first row that matches counts. Keys are patterns for fnmatch. */
static const struct key {
	const char *name;
	uint64_t dialects;
	enum meaning meaning;
	enum reference_kind kind;
} keys[] = {
	{ "command", AGENTS | EDITORS, MEANING_PROGRAM },
	{ "cmd", AGENTS, MEANING_PROGRAM },
	{ "notify", AGENTS, MEANING_PROGRAM },
	{ "entry", HOOKS, MEANING_PROGRAM },
	{ "*Command", AGENTS, MEANING_PROGRAM },
	{ "*[-_]command", AGENTS, MEANING_PROGRAM },
	{ "*Helper", AGENTS, MEANING_LINES },
	{ "*-cmd", AGENTS, MEANING_LINES },
	{ "*AuthRefresh", AGENTS, MEANING_LINES },
	{ "awsCredentialExport", AGENTS, MEANING_LINES },
	{ "bash", AGENTS, MEANING_LINES },
	{ "powershell", AGENTS, MEANING_LINES },
	{ "script", AGENTS, MEANING_LINES },
	{ "run", HOOKS | MISE, MEANING_LINES },
	{ "postinstall", MISE, MEANING_LINES },
	{ "initializeCommand", BIT(DIALECT_CONTAINER), MEANING_COMMANDS },
	{ "hooks", MISE, MEANING_COMMANDS },
	{ "task", MISE, MEANING_UNFOLLOWED },
	{ "path", MISE, MEANING_UNFOLLOWED },
	{ "tasks", MISE, MEANING_ASKED },
	{ "permission*", AGENTS, MEANING_ASKED },

	{ "cwd", AGENTS | EDITORS, MEANING_FOLDER },
	{ "working[_D]*ir*", AGENTS | EDITORS, MEANING_FOLDER },
	{ "root", HOOKS, MEANING_FOLDER },

	{ "instructions", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "*instructions_file", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "project_doc_fallback_filenames", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "contextFileName", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "fileName", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "context_paths", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "resources", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "read", AGENTS, MEANING_PATH, REFERENCE_IMPORT },
	{ "envFile", AGENTS, MEANING_PATH, REFERENCE_SCRIPT },
	{ "env-file", AGENTS, MEANING_PATH, REFERENCE_SCRIPT },
	{ "load", AGENTS, MEANING_PATH, REFERENCE_SCRIPT },
	{ "plugin", AGENTS, MEANING_PATH, REFERENCE_ARGUMENT },
	{ "extensions", AGENTS, MEANING_PATH, REFERENCE_ARGUMENT },
	{ "extends", HOOKS, MEANING_PATH, REFERENCE_INCLUDE },
	{ "rc", HOOKS, MEANING_PATH, REFERENCE_SOURCED },
	{ "source", MISE, MEANING_PATH, REFERENCE_SOURCED },
	{ "file", MISE, MEANING_PATH, REFERENCE_SCRIPT },
	{ "env_file", MISE, MEANING_PATH, REFERENCE_SCRIPT },
};

/* What stands for a file or a command within any text. */
static const struct embedding {
	uint64_t dialects;
	const char *opening;
	char closing;
	enum meaning meaning;
} embeddings[] = {
	{ AGENTS, "{file:", '}', MEANING_PATH },
	{ AGENTS, "@{", '}', MEANING_PATH },
	{ AGENTS, "!{", '}', MEANING_LINES },
	{ BIT(DIALECT_CRUSH), "$(", ')', MEANING_LINES },
	{ MISE, "exec(", ')', MEANING_UNFOLLOWED },
};

/* What holds for a value because of those above it. */
struct scope {
	const struct source *source;
	const char *folder;
	bool all_commands;
};

static struct key find_key(const struct source *source, const char *name)
{
	FOR_EACH(key, keys)
		if (name && key->dialects & BIT(source->dialect) &&
		    (strchr(key->name, '*') ? fnmatch(key->name, name, 0) == 0
					    : equal(key->name, name)))
			return *key;
	return (struct key){};
}

static const struct value *find_child(const struct value *table, const char *key)
{
	FOR_EACH_CHILD_VALUE(child, table)
		if (child->key && equal(child->key, key))
			return child;
	return NULL;
}

static bool is_list_of_texts(const struct value *value)
{
	return value->size > 1 && !value[1].key && value[1].text;
}

static void run(const struct scope *scope, const char *text, unsigned line)
{
	const struct source *source = scope->source;
	enum command_use use = source->dialect == DIALECT_VCS  ? COMMAND_PERHAPS
			       : AGENTS & BIT(source->dialect) ? COMMAND_ARGUMENTS
							       : COMMAND_SCRIPTS;

	references_in_command(source, &(struct command_text){ text, scope->folder, line, use });
}

/* As one word of a command, on the line that it has in the file, with its variables left to expand.
 */
static void append_word(struct buffer *command, const struct value *word, unsigned *line)
{
	for (; *line < word->line; ++*line)
		buffer_append(command, " \\\n", 3);
	buffer_append(command, " \"", 2);
	for (const char *c = word->text; *c; c++) {
		if (*c == '"' || *c == '\\')
			buffer_append(command, "\\", 1);
		buffer_append(command, c, 1);
		*line += *c == '\n';
	}
	buffer_append(command, "\"", 1);
}

/* An editor's task may give a word as { "value": ... }. */
static void append_words(struct buffer *command, const struct value *words, unsigned *line)
{
	if (words->text)
		append_word(command, words, line);
	FOR_EACH_CHILD_VALUE(item, words) {
		const struct value *word = item->text ? item : find_child(item, "value");

		if (word && word->text && (!item->key || equal(item->key, "value")))
			append_word(command, word, line);
	}
}

/* A text may be for a shell, or be one program's path with spaces in it. */
static void run_program(const struct scope *scope, const struct value *program,
			const struct value *arguments)
{
	AUTO_BUFFER struct buffer command = {};
	unsigned line = program->line;

	if (program->text && strchr(program->text, ' ') && !strpbrk(program->text, "\"'$"))
		source_report(scope->source, REFERENCE_ARGUMENT, scope->source->project,
			      program->text, line);
	if (program->text)
		buffer_append(&command, program->text, strlen(program->text));
	else
		append_words(&command, program, &line);
	if (arguments)
		append_words(&command, arguments, &line);
	run(scope, command.data ?: "", program->line);
}

static void report_path(const struct scope *scope, enum reference_kind kind, const char *text,
			unsigned line)
{
	const struct source *source = scope->source;
	const char *path = after_prefix(text, "file://") ?: text;
	const char *slash = strchr(path, '/');

	/* The same keys also take URLs, prose and single words. */
	if (strstr(path, "://") || strpbrk(path, "\r\n") || !strpbrk(path, "./") ||
	    (strchr(path, ' ') && !ends_with(path, ".md")))
		return;
	if (slash && slash > path && slash[-1] == '}' && (*path == '$' || *path == '{'))
		path = slash + 1; /* a variable there names the project */
	if (strpbrk(path, "*?${") && kind != REFERENCE_ARGUMENT)
		kind = REFERENCE_UNKNOWN;
	source_report(source, kind, source->project, path, line);
	if (kind != REFERENCE_UNKNOWN && *path == '.' && strchr(path, '/') &&
	    !equal(source->folder, source->project))
		source_report(source, REFERENCE_ARGUMENT, source->folder, path, line);
}

static void read_embedded(const struct scope *scope, const struct value *value)
{
	FOR_EACH(row, embeddings) {
		const char *c = row->dialects & BIT(scope->source->dialect) ? value->text : "";

		while (*(c = strchrnul(c, *row->opening))) {
			const char *start = after_prefix(c++, row->opening);

			if (!start)
				continue;
			c = strchrnul(start, row->closing);

			AUTO_FREE char *inner = xstrndup(start, (size_t)(c - start));

			if (row->meaning == MEANING_PATH)
				report_path(scope, REFERENCE_IMPORT, inner, value->line);
			else if (row->meaning == MEANING_LINES)
				run(scope, inner, value->line);
			else
				source_report(scope->source, REFERENCE_UNKNOWN, NULL, inner,
					      value->line);
		}
	}
}

static void read_text(const struct scope *scope, struct key key, const struct value *value)
{
	if (key.meaning == MEANING_PATH)
		report_path(scope, key.kind, value->text, value->line);
	else if (key.meaning == MEANING_UNFOLLOWED)
		source_report(scope->source, REFERENCE_UNKNOWN, NULL, value->text, value->line);
	else if (key.meaning == MEANING_LINES || scope->all_commands)
		run(scope, value->text, value->line);
	read_embedded(scope, value);
}

/* An editor's task has it under "options". */
static const char *find_folder(const struct source *source, const struct value *table)
{
	const struct value *options = find_child(table, "options");
	const struct value *folder = options ? find_child(options, "cwd") : NULL;

	FOR_EACH_CHILD_VALUE(child, table)
		if (child->text && find_key(source, child->key).meaning == MEANING_FOLDER)
			folder = child;
	return folder ? folder->text : NULL;
}

/* Zed names a program as "command": { "path": ... }, or likewise under "binary". */
static bool is_program_path(const struct value *table, const struct value *child)
{
	return table->key && child->key && equal(child->key, "path") &&
	       (equal(table->key, "command") || equal(table->key, "binary"));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DOCUMENT_DEPTH_LIMIT
static void read_table(struct scope scope, struct key own, const struct value *table)
{
	const struct value *arguments = find_child(table, "args") ?: find_child(table, "arguments");

	scope.folder = find_folder(scope.source, table) ?: scope.folder;
	FOR_EACH_CHILD_VALUE(child, table) {
		bool inherits =
			!child->key || (own.meaning == MEANING_PATH && equal(child->key, "path"));
		struct key key = inherits ? own : find_key(scope.source, child->key);
		struct scope inner = scope;

		inner.all_commands |= key.meaning == MEANING_COMMANDS;
		if (key.meaning == MEANING_ASKED)
			continue;
		if ((key.meaning == MEANING_PROGRAM && child->key) ||
		    is_program_path(table, child)) {
			run_program(&scope, child, arguments);
			arguments = NULL;
		} else if (inner.all_commands && is_list_of_texts(child)) {
			run_program(&scope, child, NULL);
			/* mise's lists are of commands, and the others' of words. */
			inner.all_commands = scope.source->dialect == DIALECT_MISE;
		}
		if (child->text)
			read_text(&inner, key, child);
		else
			read_table(inner, key, child);
	}
	/* Without a program beside them, as in an editor's part for one system. */
	if (arguments && (AGENTS | EDITORS) & BIT(scope.source->dialect))
		run_program(&scope, &(struct value){ .text = "true", arguments->line }, arguments);
}

static void read_document(const struct source *source, const char *text,
			  void (*read)(struct document *document, const char *text))
{
	CLEANUP(document_free) struct document document;

	read(&document, text);
	if (document.problem)
		source_report(source, REFERENCE_UNKNOWN, NULL, document.problem,
			      document.problem_line);
	read_table((struct scope){ source, .all_commands = source->dialect == DIALECT_VCS },
		   (struct key){}, document.values);
}

void references_in_json(const struct source *source, const char *text)
{
	read_document(source, text, document_read_json);
}

void references_in_toml(const struct source *source, const char *text)
{
	read_document(source, text, document_read_toml);
}

void references_in_yaml(const struct source *source, const char *text)
{
	read_document(source, text, document_read_yaml);
}

/* Any value may be a command, and a hook may be python:FILE:FUNCTION. */
void references_in_hgrc(const struct source *source, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	unsigned number = 1;

	for (char *rest = copy; rest; number++) {
		char *line = strsep(&rest, "\n"), *sign = strchr(line, '=');
		char *value = text_trim(sign && !strchr(" \t", *line) ? sign + 1 : line);
		const char *included = after_prefix(value, "%include");

		if (strchr("#;[", *line))
			continue;
		if (after_prefix(value, "python:")) {
			value += strlen("python:");
			*strchrnul(value, ':') = '\0';
		}
		if (included)
			source_report(source, REFERENCE_INCLUDE, source->folder,
				      included + strspn(included, " \t"), number);
		else
			run(&(struct scope){ source }, value, number);
	}
}
