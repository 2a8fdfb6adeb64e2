/* What hutch takes from devcontainer.json. A key that is not in the table is listed as ignored. */
#include <ctype.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/project/reading.h"
#include "workspace/project/variables.h"

struct container {
	struct reading *reading;
	const char *file;
	const char *dockerfile, *context;
	char *problem;
};

static void add(struct container *container, enum fact_kind kind, const char *name,
		const char *value)
{
	reading_add(container->reading, (struct fact){ kind, name, value, container->file });
}

static void want(struct container *container, const char *key, const char *what)
{
	if (!container->problem)
		container->problem = xformat("\"%.100s\" must be %s", key, what);
}

/* The host's variables may hold secrets, and are the user's to pass on. */
static const char *resolve(void *context, const struct reference *reference)
{
	struct container *container = context;
	const char *workspace = container->reading->settings->workspace;
	const char *rest = after_prefix(reference->name, "local")
				   ?: after_prefix(reference->name, "container") ?: "";

	if (equal(reference->scope, "localEnv") || equal(reference->scope, "env")) {
		AUTO_FREE char *name = xformat("${localEnv:%s}", reference->name);

		if (equal(reference->name, "PATH"))
			return "${containerEnv:PATH}";
		if (equal(reference->name, "HOME"))
			return "${containerEnv:HOME}";
		add(container, FACT_IGNORED, name, NULL);
		return reference->fallback;
	}
	if (equal(rest, "WorkspaceFolder"))
		return workspace;
	if (equal(rest, "WorkspaceFolderBasename"))
		return path_last_name(workspace);
	return equal(reference->name, "devcontainerId") ? "hutch" : NULL;
}

/* To be freed. People write numbers and truth values without quotes. */
static char *expand(struct container *container, const char *key, const json_t *value)
{
	if (json_is_string(value))
		return variables_expand(json_string_value(value), resolve, container);
	if (json_is_integer(value) || json_is_boolean(value))
		return json_dumps(value, JSON_ENCODE_ANY);
	want(container, key, "a string");
	return xstrdup("");
}

static void take_nothing(struct container *container UNUSED, const char *key UNUSED,
			 json_t *value UNUSED)
{
}

static void take_image(struct container *container, const char *key, json_t *value)
{
	AUTO_FREE char *name = expand(container, key, value);

	if (!isalnum((unsigned char)*name))
		want(container, key, "an image's name");
	add(container, FACT_IMAGE, NULL, name);
}

static void take_dockerfile(struct container *container, const char *key, json_t *value)
{
	container->dockerfile = expand(container, key, value);
}

static void take_context(struct container *container, const char *key, json_t *value)
{
	container->context = expand(container, key, value);
}

static void take_target(struct container *container, const char *key, json_t *value)
{
	AUTO_FREE char *stage = expand(container, key, value),
		       *word = xformat("--target=%s", stage);

	add(container, FACT_BUILD_WORD, NULL, word);
}

/* Variables, or arguments of the build. A null asks for none. */
static void take_names(struct container *container, const char *key, json_t *table)
{
	const char *name;
	json_t *value;

	if (!json_is_object(table))
		want(container, key, "an object of names and values");
	json_object_foreach(table, name, value) {
		if (json_is_null(value))
			continue;
		if (!*name || strchr(name, '='))
			want(container, key, "an object whose keys are names of variables");

		AUTO_FREE char *text = expand(container, name, value);
		AUTO_FREE char *word = xformat("--build-arg=%s=%s", name, text);

		if (equal(key, "build.args"))
			add(container, FACT_BUILD_WORD, NULL, word);
		else
			add(container, FACT_VARIABLE, name, text);
	}
}

/* A string is for the shell, and an array has the words of one program. */
static void take_command(struct container *container, const char *key, json_t *value)
{
	AUTO_STRINGS struct strings words = {};
	json_t *word;
	size_t i;

	json_array_foreach(value, i, word) {
		AUTO_FREE char *text = expand(container, key, word), *quoted = text_quote(text);

		strings_add(&words, quoted);
	}

	AUTO_FREE char *line =
		json_is_array(value) ? strings_join(&words, " ") : expand(container, key, value);

	if (*line)
		add(container, FACT_COMMAND, key, line);
	reading_find_presets_in_commands(container->reading, container->file, line);
}

static void take_commands(struct container *container, const char *key, json_t *value)
{
	const char *name;
	json_t *command;

	if (!json_is_object(value))
		take_command(container, key, value);
	json_object_foreach(value, name, command)
		take_command(container, key, command);
}

/* In the order in which they apply. */
static const struct key {
	const char *name;
	void (*take)(struct container *container, const char *key, json_t *value);
} keys[] = {
	{ "$schema", take_nothing },
	{ "name", take_nothing },
	{ "image", take_image },
	{ "dockerFile", take_dockerfile },
	{ "context", take_context },
	{ "build.dockerfile", take_dockerfile },
	{ "build.context", take_context },
	{ "build.target", take_target },
	{ "build.args", take_names },
	{ "containerEnv", take_names },
	{ "remoteEnv", take_names },
	{ "onCreateCommand", take_commands },
	{ "updateContentCommand", take_commands },
	{ "postCreateCommand", take_commands },
};

/* Removes what it takes, and lists the rest. */
static void take_keys(struct container *container, json_t *root)
{
	AUTO_JSON *build = json_incref(json_object_get(root, "build"));
	const char *name;
	json_t *value;

	json_object_foreach(build, name, value) {
		AUTO_FREE char *key = xformat("build.%s", name);

		json_object_set(root, key, value);
	}
	if (build && !json_is_object(build))
		want(container, "build", "an object");
	json_object_del(root, "build");
	FOR_EACH(key, keys) {
		value = json_object_get(root, key->name);
		if (value && !json_is_null(value))
			key->take(container, key->name, value);
		json_object_del(root, key->name);
	}
	json_object_foreach(root, name, value)
		if (!json_is_object(value) || json_object_size(value) > 0)
			add(container, FACT_IGNORED, name, NULL);
}

/* Both paths start at the folder of devcontainer.json. */
static void describe_build(struct container *container)
{
	const char *workspace = container->reading->settings->workspace;
	AUTO_FREE char *file = path_join(workspace, container->file), *folder = path_folder(file);
	AUTO_FREE char *dockerfile = path_join(folder, container->dockerfile);
	AUTO_FREE char *context = path_join(folder, container->context ?: ".");
	AUTO_FREE char *option = xformat("--file=%s", dockerfile);
	const char *inside = path_beneath(workspace, dockerfile);
	AUTO_FREE char *text = inside ? reading_load(container->reading, inside, 256 * KIB) : NULL;

	if (!text)
		want(container, "dockerfile", "a file in the workspace");
	if (!path_beneath(workspace, context))
		want(container, "context", "a folder in the workspace");
	if (container->problem)
		return;
	add(container, FACT_BUILD_WORD, NULL, option);
	add(container, FACT_BUILD_WORD, NULL, context);
	add(container, FACT_DOCKERFILE, NULL, text);
	reading_find_presets_in_commands(container->reading, inside, text);
}

static char *find_comment_end(char *c)
{
	if (after_prefix(c, "//"))
		return c + strcspn(c, "\r\n");

	char *end = after_prefix(c, "/*") ? strstr(c + 2, "*/") : NULL;

	return end ? end + 2 : NULL;
}

/* Spaces take the place of comments and of trailing commas, so that lines keep their numbers. */
static void make_plain_json(char *text)
{
	for (char *c = text, *comma = NULL, *end; *c;) {
		if ((end = find_comment_end(c))) {
			for (; c < end; c++)
				*c = *c == '\n' ? '\n' : ' ';
			continue;
		}
		if (after_prefix(c, "/*"))
			return;
		if (comma && strchr("]}", *c))
			*comma = ' ';
		if (!isspace((unsigned char)*c))
			comma = *c == ',' ? c : NULL;
		if (*c++ != '"')
			continue;
		while (*c && *c != '"')
			c += *c == '\\' && c[1] ? 2 : 1;
		c += *c != '\0';
	}
}

static void read_container(struct container *container)
{
	AUTO_FREE char *text = reading_load(container->reading, container->file, 256 * KIB);
	json_error_t error;

	if (!text) {
		container->problem = xstrdup("it is not a file of text in the workspace");
		return;
	}
	make_plain_json(text);

	AUTO_JSON *root = json_loads(text, 0, &error);
	bool has_image = json_object_get(root, "image");

	if (!json_is_object(root))
		container->problem = root ? xstrdup("it must hold an object")
					  : xformat("line %d: %s", error.line, error.text);
	else if (json_object_get(root, "dockerComposeFile"))
		container->problem = xstrdup(
			"it is for Compose; use --docker, and 'docker compose' in the task");
	else
		take_keys(container, root);
	if (container->dockerfile)
		describe_build(container);
	else if (!has_image && !container->problem)
		container->problem = xstrdup("it has neither \"image\" nor \"build.dockerfile\"");
}

void reading_find_container(struct reading *reading)
{
	AUTO_STRINGS struct strings files = {}, names = {};
	struct container container = { reading };
	struct stat status;

	strings_add_split(&files, ".devcontainer/devcontainer.json .devcontainer.json", " ");
	disk_list(".devcontainer", &names);
	for (size_t i = 0; i < names.count; i++)
		strings_add_format(&files, ".devcontainer/%s/devcontainer.json", names.items[i]);
	for (size_t i = 0; i < files.count; i++) {
		if (lstat(files.items[i], &status) < 0)
			continue;
		if (container.file) {
			add(&container, FACT_IGNORED, files.items[i], NULL);
			continue;
		}
		container.file = files.items[i];
		read_container(&container);
		add(&container, FACT_CONTAINER, NULL, container.problem);
	}
}
