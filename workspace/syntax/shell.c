/*
 * Splits shell text into simple commands, and follows the current folder and plain variables from
 * one to the next. Every command is taken to run, whatever condition it stands under.
 */
#include "workspace/syntax/shell.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
	NESTING_LIMIT = 6,
	VARIABLE_LIMIT = 64,
	VALUE_LIMIT = 1024, /* the length of a folder or of a variable's value */
};

enum place {
	PLACE_PROJECT,
	PLACE_TOP,
	PLACE_OWN_FOLDER,
	PLACE_CURRENT,
	PLACE_HOME,
	PLACE_CHOSEN, /* by the user or the agent when the command runs */
};

/* Patterns for a variable's name, or for the command in $(...). */
static const struct {
	const char *pattern;
	enum place place;
} places[] = {
	{ "HOME", PLACE_HOME },
	{ "userHome", PLACE_HOME },
	{ "*[Ee]nv:HOME", PLACE_HOME },
	{ "PWD", PLACE_CURRENT },
	{ "pwd", PLACE_CURRENT },
	{ "pwd -?", PLACE_CURRENT },
	{ "cwd", PLACE_CURRENT },
	{ "*PROJECT_DIR", PLACE_PROJECT },
	{ "*PROJECT_ROOT", PLACE_PROJECT },
	{ "*_WORKTREE_ROOT", PLACE_PROJECT },
	{ "*[Ww]orkspaceFolder", PLACE_PROJECT },
	{ "workspaceRoot", PLACE_PROJECT },
	{ "config_root", PLACE_PROJECT },
	{ "git rev-parse --show-toplevel*", PLACE_TOP },
	{ "CLAUDE_SKILL_DIR", PLACE_OWN_FOLDER },
	{ "dirname *$0*", PLACE_OWN_FOLDER },
	{ "dirname *BASH_SOURCE*", PLACE_OWN_FOLDER },
	{ "file", PLACE_CHOSEN },
	{ "relativeFile", PLACE_CHOSEN },
	{ "ZED_FILE", PLACE_CHOSEN },
};

static const char *const keywords[] = { "if",	 "then", "elif", "else",    "do",     "while",
					"until", "!",	 "{",	 "builtin", "export", "local" };

struct reader {
	struct shell shell;
	const char *at;
	unsigned line;
	unsigned subshells;
	char *here_end; /* the word that ends a here-document, which starts on the next line */
	struct word *words;
	size_t count, capacity;
};

char *shell_join(const char *folder, const char *path)
{
	return *path == '/' ? xstrdup(path) : xformat("%s/%s", folder, path);
}

static void advance_to(struct reader *reader, const char *end)
{
	for (; reader->at < end; reader->at++)
		reader->line += *reader->at == '\n';
}

static const char *find_variable(const struct shell *shell, const char *name)
{
	const struct source *source = shell->source;
	const char *const folders[] = {
		[PLACE_PROJECT] = source->project,   [PLACE_TOP] = source->top,
		[PLACE_OWN_FOLDER] = source->folder, [PLACE_CURRENT] = shell->folder,
		[PLACE_HOME] = source->home,	     [PLACE_CHOSEN] = "/dev/null",
	};

	for (size_t i = shell->variables.count; i > 0; i--) {
		const char *rest = after_prefix(shell->variables.items[i - 1], name);

		if (rest && *rest == '=')
			return rest[1] ? rest + 1 : NULL;
	}
	FOR_EACH(row, places)
		if (strlen(name) < VALUE_LIMIT && fnmatch(row->pattern, name, 0) == 0 &&
		    (row->place != PLACE_CHOSEN || source->dialect == DIALECT_EDITOR))
			return folders[row->place];
	return NULL;
}

/* The bracket that closes the one at `text`, or the end. */
static const char *find_closing(const char *text, char closing)
{
	size_t depth = 0;
	const char *c = text;

	for (; *c; c++) {
		if (*c == closing && c > text && --depth == 0)
			break;
		if (*c == *text)
			depth++;
	}
	return c;
}

/* Reads $NAME, ${...}, {{...}}, $(...) or `...`, and appends its value. False if that is not known.
 */
// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static bool expand(struct reader *reader, struct buffer *text)
{
	const char *open = *reader->at == '$' ? reader->at + 1 : reader->at;
	bool is_command = *open == '(' || *open == '`', is_bracket = is_command || *open == '{';
	const char *end = !is_bracket	 ? open + MAX(text_variable_length(open), 1)
			  : *open == '{' ? find_closing(open, '}')
					 : find_closing(open, *open == '(' ? ')' : '`');
	const char *start = is_bracket ? open + 1 : open;
	AUTO_FREE char *inner = xstrndup(start, (size_t)(end - start));
	char *name = inner, *otherwise = is_command ? NULL : strstr(inner, ":-");

	if (is_command && *inner != '(')
		shell_read_nested(&reader->shell, reader->shell.folder, inner, reader->line);
	advance_to(reader, is_bracket && *end ? end + 1 : end);
	if (*open == '{' && *name == '{')
		*strchrnul(++name, '}') = '\0';
	if (otherwise)
		*otherwise = '\0';

	const char *value = find_variable(&reader->shell, text_trim(name));

	if (!value && otherwise && !strpbrk(otherwise + 2, "$`"))
		value = otherwise + 2;

	/* A path that starts with a variable most often starts at the project. */
	const char *guess =
		text->size == 0 && *reader->at == '/' ? reader->shell.source->project : "*";

	buffer_append(text, value ?: guess, strlen(value ?: guess));
	return value;
}

static bool starts_expansion(const char *c)
{
	return *c == '`' || after_prefix(c, "{{") ||
	       (*c == '$' && c[1] && (isalnum((unsigned char)c[1]) || strchr("_{(@*", c[1])));
}

static bool ends_word(char c)
{
	return strchr(" \t\r\n;&|()<>", c);
}

static void read_backslash(struct reader *reader, char quote, struct buffer *text)
{
	const char *next = reader->at + 1;

	if (*next == '\n' || *next == '\r') {
		advance_to(reader, after_prefix(next, "\r\n") ?: next + 1);
		return;
	}
	if (quote && !strchr("\"\\$`", *next))
		buffer_append(text, "\\", 1);
	buffer_append(text, next, 1);
	reader->at += 2;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static struct word read_word(struct reader *reader)
{
	const struct source *source = reader->shell.source;
	const char *start = reader->at;
	struct word word = { .line = reader->line };
	struct buffer text = {};
	bool known = true;
	char quote = '\0';

	buffer_append(&text, "", 0);
	while (*reader->at && (quote || !ends_word(*reader->at))) {
		char c = *reader->at;

		if (quote ? c == quote : c == '"' || c == '\'') {
			quote = (char)(quote ? '\0' : c);
			reader->at++;
		} else if (quote != '\'' && c == '\\' && reader->at[1]) {
			read_backslash(reader, quote, &text);
		} else if (quote != '\'' && starts_expansion(reader->at)) {
			known = expand(reader, &text) && known;
		} else if (c == '~' && text.size == 0 &&
			   (reader->at[1] == '/' || ends_word(reader->at[1]))) {
			buffer_append(&text, source->home, strlen(source->home));
			reader->at++;
		} else {
			known = known && (quote || (c != '*' && c != '?'));
			buffer_append(&text, &c, 1);
			advance_to(reader, reader->at + 1);
		}
	}
	if (quote && reader->shell.use != COMMAND_PERHAPS)
		source_report(source, REFERENCE_UNKNOWN, NULL, "a quote that is not closed",
			      word.line);
	word.text = text.data;
	word.written =
		known ? NULL : xstrndup(start, MIN((size_t)(reader->at - start), VALUE_LIMIT));
	return word;
}

static void word_free(struct word *word)
{
	free(word->text);
	free(word->written);
}

static void move_to(struct shell *shell, char *folder)
{
	free(shell->previous);
	shell->previous = shell->folder;
	shell->folder = folder;
}

static void change_folder(struct shell *shell, const struct word *target)
{
	char *folder = equal(target->text, "-") ? xstrdup(shell->previous ?: shell->folder)
						: shell_join(shell->folder, target->text);
	bool fits = strlen(folder) < VALUE_LIMIT;

	if (target->written || !fits)
		source_report(shell->source, REFERENCE_UNKNOWN, NULL,
			      target->written ?: "the folder of a cd", target->line);
	if (fits && !strchr(folder, '*'))
		move_to(shell, folder);
	else
		free(folder);
}

static void push_folder(struct shell *shell)
{
	if (shell->stack.count < SHELL_STACK_LIMIT)
		strings_add(&shell->stack, shell->folder);
}

static void pop_folder(struct shell *shell)
{
	if (shell->stack.count > 0)
		move_to(shell, shell->stack.items[--shell->stack.count]);
}

/* `checked` is whether what follows depends on its success. */
static void run_cd(struct shell *shell, const struct word *words, size_t count, bool checked)
{
	const struct word home = { (char *)shell->source->home, .line = words->line };
	size_t i = 1;

	while (i < count && words[i].text[0] == '-' && words[i].text[1])
		i++;
	if (equal(words->text, "pushd"))
		push_folder(shell);
	if (!checked && !shell->fallback)
		shell->fallback = xstrdup(shell->folder);
	change_folder(shell, i < count ? &words[i] : &home);
}

/* A value that is not known is kept as an empty one. */
static void assign(struct shell *shell, const struct word *word)
{
	size_t length = strlen(word->text), name = text_variable_length(word->text);

	if (shell->variables.count == VARIABLE_LIMIT)
		strings_free(&shell->variables);
	strings_add_format(&shell->variables, "%.*s",
			   (int)(word->written || length > VALUE_LIMIT ? name + 1 : length),
			   word->text);
}

static bool is_keyword(const char *text)
{
	FOR_EACH(keyword, keywords)
		if (equal(text, *keyword))
			return true;
	return false;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static void run_words(struct reader *reader, const struct word *words, size_t count)
{
	struct shell *shell = &reader->shell;
	size_t assignments = 0;

	for (; count > 0 && is_keyword(words->text); count--)
		words++;
	while (assignments < count && word_is_assignment(words[assignments].text))
		assignments++;
	for (size_t i = 0; i < count && assignments == count; i++)
		assign(shell, &words[i]);
	if (count == 0)
		return;
	if (equal(words->text, "cd") || equal(words->text, "pushd")) {
		run_cd(shell, words, count,
		       after_prefix(reader->at, "&&") || after_prefix(reader->at, "||"));
	} else if (equal(words->text, "popd")) {
		pop_folder(shell);
	} else if (programs_read(shell, words, count)) {
		/* A shell takes its here-document for commands, so it is read as such. */
		free(reader->here_end);
		reader->here_end = NULL;
	}
}

static void skip_here_document(struct reader *reader)
{
	while (*reader->at) {
		const char *line = reader->at + strspn(reader->at, " \t");
		const char *rest = after_prefix(line, reader->here_end),
			   *end = strchrnul(line, '\n');

		advance_to(reader, *end ? end + 1 : end);
		if (rest && strchr("\r\n", *rest))
			break;
	}
	free(reader->here_end);
	reader->here_end = NULL;
}

/* At an operator, or at the end of a line or of the text. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static void end_command(struct reader *reader)
{
	char sign = *reader->at;
	bool is_case_pattern = sign == ')' && reader->subshells == 0;

	if (!is_case_pattern)
		run_words(reader, reader->words, reader->count);
	while (reader->count > 0)
		word_free(&reader->words[--reader->count]);
	if (sign == '(') {
		reader->subshells++;
		push_folder(&reader->shell);
	} else if (sign == ')' && !is_case_pattern) {
		reader->subshells--;
		pop_folder(&reader->shell);
	}
	if (sign)
		advance_to(reader, reader->at + 1);
	if (sign == '\n' && reader->here_end)
		skip_here_document(reader);
}

static void add_word(struct reader *reader, struct word word)
{
	if (reader->count == reader->capacity) {
		reader->capacity = MAX(2 * reader->capacity, 8);
		reader->words = xresize(reader->words, reader->capacity, sizeof(word));
	}
	reader->words[reader->count++] = word;
}

/* What a command reads counts as an argument, and what it writes does not. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static void read_redirection(struct reader *reader)
{
	const char *sign = reader->at;
	size_t length = strspn(sign, "<>&");
	bool is_here = length == 2 && after_prefix(sign, "<<");

	reader->at += length + (is_here && sign[length] == '-' ? 1 : 0);
	reader->at += strspn(reader->at, " \t");

	struct word word = read_word(reader);

	if (length == 1 && *sign == '<') {
		add_word(reader, word);
		return;
	}
	if (is_here && *word.text && !reader->here_end)
		reader->here_end = xstrdup(word.text);
	word_free(&word);
}

/* Within [[ ]], && and parentheses end no command. */
static bool is_in_test(const struct reader *reader)
{
	size_t first = reader->count > 1 && is_keyword(reader->words->text) ? 1 : 0;

	return reader->count > 0 && equal(reader->words[first].text, "[[") &&
	       !equal(reader->words[reader->count - 1].text, "]]");
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static void read_commands(struct reader *reader)
{
	while (*reader->at) {
		const char *c = reader->at;
		bool is_descriptor = isdigit((unsigned char)*c) && (c[1] == '<' || c[1] == '>');

		if (*c == ' ' || *c == '\t' || is_descriptor ||
		    (strchr("&|()", *c) && is_in_test(reader)))
			reader->at++;
		else if (*c == '\\' && (c[1] == '\n' || c[1] == '\r'))
			read_backslash(reader, '\0', NULL);
		else if (*c == '#')
			reader->at += strcspn(c, "\r\n");
		else if (*c == '<' || *c == '>' || after_prefix(c, "&>"))
			read_redirection(reader);
		else if (ends_word(*c))
			end_command(reader);
		else
			add_word(reader, read_word(reader));
	}
	end_command(reader);
}

static void reader_free(struct reader *reader)
{
	strings_free(&reader->shell.variables);
	strings_free(&reader->shell.stack);
	free(reader->shell.folder);
	free(reader->shell.previous);
	free(reader->shell.fallback);
	free(reader->here_end);
	free(reader->words);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
void shell_read_nested(const struct shell *shell, const char *folder, const char *text,
		       unsigned line)
{
	CLEANUP(reader_free)
	struct reader reader = { { shell->source, shell->use, shell->nesting + 1,
				   .folder = xstrdup(folder) },
				 text,
				 line };

	for (size_t i = 0; i < shell->variables.count; i++)
		strings_add(&reader.shell.variables, shell->variables.items[i]);
	if (shell->nesting == NESTING_LIMIT)
		source_report(shell->source, REFERENCE_UNKNOWN, NULL, "commands nested too deep",
			      line);
	else
		read_commands(&reader);
}

void references_in_command(const struct source *source, const struct command_text *command)
{
	CLEANUP(reader_free)
	struct reader reader = { { source, command->use, .folder = xstrdup(source->project) },
				 .line = command->line };

	if (command->folder) {
		AUTO_FREE char *quoted = xformat("\"%.*s\"", VALUE_LIMIT, command->folder);

		reader.at = quoted;

		struct word folder = read_word(&reader);

		change_folder(&reader.shell, &folder);
		word_free(&folder);
	}
	/* git marks a shell command with a !. */
	reader.at = after_prefix(command->text, "!") ?: command->text;
	read_commands(&reader);
}

void references_in_shell(const struct source *source, const char *text)
{
	references_in_command(source, &(struct command_text){ text, .line = 1 });
}
