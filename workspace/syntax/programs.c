/* Which words of one simple command name something that it runs. */
#include <ctype.h>

#include "base/path.h"
#include "workspace/syntax/shell.h"

enum {
	MODULE_LIMIT = 256 /* the length of a module's name */
};

enum role {
	ROLE_NONE,
	ROLE_WRAPPER, /* a later word is the program */
	ROLE_SHELL,
	ROLE_PYTHON,
	ROLE_NODE,
	ROLE_INTERPRETER, /* any other */
	ROLE_EVAL,
	ROLE_SOURCE,
	ROLE_SOURCE_THERE, /* direnv's, which runs the file in its own folder */
	ROLE_DOTENV,
	ROLE_USE,
	ROLE_PATH_ADD,
};

/* Each list here has a space on each side of each word. Names have no version at their end. */
static const struct program {
	enum role role;
	const char *names;
	const char *code_options;  /* their value is a program's text */
	const char *value_options; /* their value is not the script */
} programs[] = {
	{ ROLE_WRAPPER,
	  " env exec command time nice nohup setsid stdbuf sudo timeout xargs flock npx bunx pnpm"
	  " yarn npm bun deno uv uvx poetry pdm pipenv hatch pixi conda bundle go mise cross-env"
	  " run-parts run x " },
	{ ROLE_SHELL, " sh bash dash zsh ksh fish ", "", " -o -O -eo -euo -euxo --rcfile " },
	{ ROLE_PYTHON, " python pypy py ", " -c ", " -W -X " },
	{ ROLE_NODE, " node nodejs tsx ts-node ", " -e -p --eval --print ",
	  " -r --require --import --loader --env-file --tsconfig " },
	{ ROLE_INTERPRETER, " ruby perl lua Rscript ", " -e -E -ne -pe ", " -I -r " },
	{ ROLE_INTERPRETER, " php pwsh powershell ", " -r -c -Command ", " -d -ExecutionPolicy " },
	{ ROLE_EVAL, " eval " },
	{ ROLE_SOURCE, " . source " },
	{ ROLE_SOURCE_THERE, " source_env source_env_if_exists " },
	{ ROLE_DOTENV, " dotenv dotenv_if_exists " },
	{ ROLE_USE, " use " },
	{ ROLE_PATH_ADD, " PATH_add " },
};

static const char folder_options[] = " -C --cwd --chdir --dir --directory --prefix --project"
				     " --workdir --working-directory --cd PYTHONPATH NODE_PATH ";
static const char package_managers[] = " npm npx pnpm yarn bun ";
static const char package_options[] = " --filter -F --workspace -w workspace ";
static const char install_options[] = " --from --with --with-editable --spec --package ";
static const char shell_endings[] = " .sh .bash .zsh .ps1 ";
static const char script_endings[] =
	" .sh .bash .zsh .ps1 .py .js .mjs .cjs .ts .mts .rb .pl .php .jar .lua ";

struct command {
	const struct shell *shell;
	const struct word *words, *end;
	struct strings folders; /* at any of which its paths may start */
};

static bool list_has(const char *list, const char *word, size_t length)
{
	for (const char *c = list; length > 0 && c && *c && c[1]; c = strchr(c + 1, ' '))
		if (strncmp(c + 1, word, length) == 0 && c[1 + length] == ' ' &&
		    !memchr(word, ' ', length))
			return true;
	return false;
}

static bool is_among(const char *list, const char *word)
{
	return list_has(list, word, strlen(word));
}

static bool has_ending(const char *word, const char *endings)
{
	return is_among(endings, strrchr(word, '.') ?: "");
}

static const struct program *find_program(const char *word)
{
	const char *name = path_last_name(word);
	size_t length = strlen(name);

	while (length > 1 && strchr("0123456789.", name[length - 1]))
		length--;
	FOR_EACH(program, programs)
		if (list_has(program->names, name, length))
			return program;
	return NULL;
}

static void report(const struct command *command, enum reference_kind kind, const char *path,
		   unsigned line)
{
	const struct shell *shell = command->shell;

	for (size_t i = 0; i < (*path == '/' ? 1 : command->folders.count); i++)
		source_report(shell->source, kind, command->folders.items[i], path, line);
	if (shell->fallback && kind != REFERENCE_ARGUMENT)
		source_report(shell->source, kind, shell->fallback, path, line);
}

/* Says so if the word is not known, and whether it is still worth a guess. */
static bool check_known(const struct command *command, const struct word *word)
{
	if (word->written)
		source_report(command->shell->source, REFERENCE_UNKNOWN, NULL, word->written,
			      word->line);
	return !word->written || !strpbrk(word->text, "*?");
}

static void report_script(const struct command *command, enum reference_kind kind,
			  const struct word *word)
{
	if (check_known(command, word))
		report(command, kind, word->text, word->line);
}

static void report_with(const struct command *command, enum reference_kind kind, const char *start,
			const char *end, unsigned line)
{
	AUTO_FREE char *path = xformat("%s%s", start, end);

	report(command, kind, path, line);
}

/* Python runs each package on the way, and takes a file for one if the folder has no __init__.py.
 */
static void report_python_module(const struct command *command, const char *name, unsigned line)
{
	if (strlen(name) > MODULE_LIMIT || strpbrk(name, "/*") || *name == '.')
		return;

	AUTO_FREE char *whole = xformat("src/%s.", name);
	const char *path = whole + strlen("src/");

	for (char *dot = whole; (dot = strchr(dot, '.')); *dot = '/') {
		const char *const ends[] = { ".py", "/__init__.py",
					     dot[1] ? NULL : "/__main__.py" };

		*dot = '\0';
		FOR_EACH(end, ends) {
			if (!*end)
				continue;
			report_with(command, REFERENCE_SCRIPT, path, *end, line);
			report_with(command, REFERENCE_ARGUMENT, whole, *end, line);
		}
	}
}

/* What Node.js and its TypeScript runners try for a path without an ending. */
static void report_node_module(const struct command *command, const char *path, unsigned line)
{
	static const char *const others[] = { ".mjs", ".cjs", ".ts", ".mts", ".tsx", "/index.ts" };

	if (has_ending(path, script_endings) || strchr(path, '*'))
		return;
	report_with(command, REFERENCE_SCRIPT, path, ".js", line);
	report_with(command, REFERENCE_SCRIPT, path, "/index.js", line);
	FOR_EACH(ending, others)
		report_with(command, REFERENCE_ARGUMENT, path, *ending, line);
}

/* The modules that a program's text on the command line loads. */
static void read_code(const struct command *command, enum role role, const struct word *code)
{
	AUTO_STRINGS struct strings parts = {};

	strings_add_split(&parts, code->text, " \t\r\n;,()'\"");
	for (size_t i = 1; i < parts.count; i++) {
		const char *part = parts.items[i], *before = parts.items[i - 1];
		bool after_from = i >= 3 && equal(parts.items[i - 3], "from");

		if (role == ROLE_PYTHON && is_among(" import from ", before) && !after_from) {
			report_python_module(command, part, code->line);
		} else if (*part == '.' && strchr(part, '/') &&
			   is_among(" require import from load do ", before)) {
			report(command, REFERENCE_SCRIPT, part, code->line);
			if (role == ROLE_NODE)
				report_node_module(command, part, code->line);
		}
	}
}

static void read_module_option(const struct command *command, const struct word *option)
{
	const char *joined = option->text[1] == '-' ? "" : strchr(option->text, 'm') + 1;
	const struct word *name = *joined ? option : option + 1;

	if (name < command->end && check_known(command, name))
		report_python_module(command, *joined ? joined : name->text, name->line);
}

/* Whether `letter` is among options such as -lc, after only these others. */
static bool has_letter(const char *option, const char *others, char letter)
{
	return option[1 + strspn(option + 1, others)] == letter;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the shell's limit on nesting
static void read_nested(const struct command *command, const struct word *text)
{
	const struct strings *folders = &command->folders;

	if (!text->written || !equal(text->text, "*"))
		shell_read_nested(command->shell, folders->items[folders->count - 1], text->text,
				  text->line);
}

/* `word` is the first after the interpreter's name. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by the shell's limit on nesting
static void read_interpreter(const struct command *command, const struct program *program,
			     const struct word *word)
{
	for (; word < command->end && *word->text == '-'; word++) {
		const char *option = word->text;
		const struct word *value = word + 1 < command->end ? word + 1 : NULL;

		if (program->role == ROLE_PYTHON && has_letter(option, "BEIOSbsu", 'm')) {
			read_module_option(command, word);
			return;
		}
		if (value && program->role == ROLE_SHELL && has_letter(option, "eilux", 'c')) {
			check_known(command,
				    value->written && equal(value->text, "*") ? value : word);
			read_nested(command, value);
			return;
		}
		if (value && is_among(program->code_options, option)) {
			read_code(command, program->role, value);
			return;
		}
		if (!value || !is_among(program->value_options, option))
			continue;
		word++;
		if (program->role == ROLE_NODE && *value->text == '.' && strchr(value->text, '/')) {
			report_script(command, REFERENCE_SCRIPT, value);
			report_node_module(command, value->text, value->line);
		}
	}
	if (word == command->end)
		return;
	report_script(command, REFERENCE_SCRIPT, word);
	if (program->role == ROLE_NODE)
		report_node_module(command, word->text, word->line);
	else if (program->role == ROLE_PYTHON && !word->written && !ends_with(word->text, ".py"))
		report_with(command, REFERENCE_ARGUMENT, word->text, "/__main__.py", word->line);
}

static void read_source_there(const struct command *command, const struct word *file)
{
	const struct source *source = command->shell->source;
	AUTO_FREE char *path = shell_join(command->shell->folder, file->text);
	AUTO_FREE char *folder = path_folder(path);

	if (check_known(command, file))
		source_report(source, REFERENCE_SOURCED, folder, path, file->line);
}

/* direnv evaluates these again when they change, without asking. */
static void read_use(const struct command *command, const struct word *what,
		     const struct word *place)
{
	bool has_place = place < command->end && *place->text != '-';

	if (equal(what->text, "flake") && !(has_place && strchr(place->text, ':'))) {
		AUTO_FREE char *folder =
			has_place ? xstrndup(place->text, strcspn(place->text, "#")) : NULL;

		report_with(command, REFERENCE_SCRIPT, folder && *folder ? folder : ".",
			    "/flake.nix", what->line);
	} else if (equal(what->text, "nix")) {
		report(command, REFERENCE_SCRIPT, has_place ? place->text : "shell.nix",
		       what->line);
		report(command, REFERENCE_ARGUMENT, "default.nix", what->line);
	}
}

/* Any file in a folder on PATH may be run, so there is no one file to protect. */
static void read_search_path(const struct command *command, const char *value, unsigned line)
{
	const struct source *source = command->shell->source;
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, value, ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *folder = path_join(command->shell->folder, folders.items[i]);
		const char *inside = path_beneath(source->top, folder);

		if (!inside || *folders.items[i] == '~' || strchr(folders.items[i], '*'))
			continue;

		AUTO_FREE char *text = xformat("./%s on its PATH", inside);

		source_report(source, REFERENCE_UNKNOWN, NULL, text, line);
	}
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the shell's limit on nesting
static void read_known(const struct command *command, const struct program *program,
		       const struct word *name)
{
	const struct word *next = name + 1;

	if (next == command->end) {
		if (program->role == ROLE_DOTENV)
			report(command, REFERENCE_SCRIPT, ".env", name->line);
		return;
	}
	switch (program->role) {
	case ROLE_EVAL:
		read_nested(command, next);
		break;
	case ROLE_SOURCE:
		report_script(command, REFERENCE_SOURCED, next);
		break;
	case ROLE_SOURCE_THERE:
		read_source_there(command, next);
		break;
	case ROLE_DOTENV:
		report_script(command, REFERENCE_SCRIPT, next);
		break;
	case ROLE_USE:
		read_use(command, next, next + 1);
		break;
	case ROLE_PATH_ADD:
		for (; next < command->end; next++)
			read_search_path(command, next->text, next->line);
		break;
	default:
		read_interpreter(command, program, next);
	}
}

/* Besides options and assignments: a wrapper's number, and the "python:" of aider's commands. */
static bool is_before_program(const char *text)
{
	return *text == '-' || word_is_assignment(text) || ends_with(text, ":") ||
	       (isdigit((unsigned char)*text) && !strpbrk(text, "/_-") &&
		!has_ending(text, script_endings));
}

/* Returns the role of the program that the command comes to. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by the shell's limit on nesting
static enum role read_program(const struct command *command)
{
	bool has_package = false; /* as after npx -y NAME, where the rest is for that package */

	for (const struct word *word = command->words; word < command->end; word++) {
		const char *text = word->text, *before = word > command->words ? word[-1].text : "";
		const struct program *program = find_program(text);
		bool is_wrapped = *before && !word_is_assignment(before);

		if (is_wrapped && (equal(text, "-m") || equal(text, "--module")))
			read_module_option(command, word);
		if (after_prefix(text, "PATH="))
			read_search_path(command, text + strlen("PATH="), word->line);
		/* As in uvx --from . NAME, which builds and runs the project itself. */
		if ((equal(text, ".") && is_among(install_options, before)) ||
		    (ends_with(text, "=.") && list_has(install_options, text, strcspn(text, "="))))
			source_report(command->shell->source, REFERENCE_UNKNOWN, NULL,
				      "the whole project as a package", word->line);
		if (is_before_program(text) || is_among(folder_options, before))
			continue;
		if (command->shell->use != COMMAND_PERHAPS && *text != '@' &&
		    (word->written || strchr(text, '/') || has_ending(text, script_endings)) &&
		    (!word->written || *before != '-' || equal(before, "--")) &&
		    (!has_package || has_ending(text, script_endings)))
			report_script(command, REFERENCE_SCRIPT, word);
		has_package = !program && is_among(" -y --yes ", before);
		if (program && program->role != ROLE_WRAPPER) {
			read_known(command, program, word);
			return program->role;
		}
		/* After an option, it may only have been that option's value. */
		if (!program && (*before != '-' || equal(before, "--") || strchr(before, '=')))
			break;
	}
	return ROLE_NONE;
}

/* Whether a word that names no file yet could name a script that is still to come. */
static bool looks_like_script(const char *word)
{
	return !strpbrk(word, "*?[{: \t") && *word != '@' && *word != '-' &&
	       (has_ending(word, script_endings) || (strchr(word, '/') && !ends_with(word, "/")));
}

/* A word may also hold paths, as in --config=a,b and in a command for some other program. */
static void read_argument(const struct command *command, const struct word *word)
{
	AUTO_STRINGS struct strings parts = {};

	if (command->shell->use == COMMAND_SCRIPTS) {
		if (has_ending(word->text, shell_endings))
			report(command, REFERENCE_ARGUMENT, word->text, word->line);
		return;
	}
	strings_add_split(&parts, word->text, " \t\r\n;&|()<>=,`'\"");
	if (parts.count != 1)
		report(command, REFERENCE_ARGUMENT, word->text, word->line);
	for (size_t i = 0; i < parts.count; i++)
		report(command,
		       looks_like_script(parts.items[i]) ? REFERENCE_LIKELY : REFERENCE_ARGUMENT,
		       parts.items[i], word->line);
}

/* Where a package of a monorepo lies is written in other files, so its scripts are not found. */
static void check_package(const struct command *command)
{
	bool has_manager = false;
	const struct word *option = NULL;

	for (const struct word *word = command->words; word < command->end; word++) {
		if (option && *word->text != '/' && has_ending(word->text, script_endings)) {
			AUTO_FREE char *text = xformat("%s after %s", word->text, option->text);

			source_report(command->shell->source, REFERENCE_UNKNOWN, NULL, text,
				      word->line);
			return;
		}
		if (has_manager && list_has(package_options, word->text, strcspn(word->text, "=")))
			option = word;
		/* The options after another program's name are its own. */
		has_manager = is_among(package_managers, word->text) ||
			      (has_manager &&
			       (*word->text == '-' || is_among(" exec run x ", word->text)));
	}
}

/* An option may mean another thing to this program, so the shell's own folder counts too. */
static void find_folders(struct command *command)
{
	strings_add(&command->folders, command->shell->folder);
	for (const struct word *word = command->words; word < command->end; word++) {
		const char *sign = strchrnul(word->text, '=');
		const struct word *holder = *sign ? word : word + 1;
		AUTO_STRINGS struct strings values = {};

		if (holder == command->end ||
		    !list_has(folder_options, word->text, (size_t)(sign - word->text)))
			continue;
		strings_add_split(&values, *sign ? sign + 1 : holder->text, ":");
		if (*word->text == '-')
			check_known(command, holder);
		for (size_t i = 0; i < values.count && command->folders.count < SHELL_FOLDER_LIMIT;
		     i++) {
			AUTO_FREE char *folder =
				shell_join(command->shell->folder, values.items[i]);

			if (!strchr(folder, '*') && strlen(folder) < PATH_MAX)
				strings_add(&command->folders, folder);
		}
	}
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the shell's limit on nesting
bool programs_read(const struct shell *shell, const struct word *words, size_t count)
{
	struct command command = { shell, words, words + count };

	find_folders(&command);
	check_package(&command);

	enum role role = read_program(&command);

	for (const struct word *word = words; word < command.end; word++) {
		/* A shell's -c has been read as commands, which may have changed folder. */
		bool was_read = role == ROLE_SHELL && word > words && word[-1].text[0] == '-' &&
				has_letter(word[-1].text, "eilux", 'c');

		if (!was_read)
			read_argument(&command, word);
	}
	strings_free(&command.folders);
	return role == ROLE_SHELL;
}
