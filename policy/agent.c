/* Reading a preset. */
#include "policy/agent.h"

#include <ctype.h>
#include <strings.h>

#include "base/io.h"
#include "base/text.h"
#include "policy/ini.h"
#include "policy/settings.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-_"

enum {
	VALUE_LIMIT = 500,
	NAME_LIMIT = 64,
};

static const struct setting fields[AGENT_FIELD_COUNT + 1] = {
	[AGENT_PACKAGE] = { "package" },
	[AGENT_INSTALL_ALLOW] = { "install-allow", .flags = SETTING_LIST },
	[AGENT_FLAGS] = { "flags" },
	[AGENT_ENV] = { "env", .flags = SETTING_ADDS },
	[AGENT_ALLOW] = { "allow", .flags = SETTING_LIST },
	[AGENT_PASS] = { "pass", .flags = SETTING_LIST },
	[AGENT_BACKGROUND] = { "background", .flags = SETTING_LIST },
	[AGENT_NOTE] = { "note", .flags = SETTING_PATH },
	[AGENT_READ_ONLY] = { "read-only", .flags = SETTING_LIST | SETTING_PATH },
	[AGENT_INSTRUCTIONS] = { "instructions", .flags = SETTING_LIST | SETTING_PATH },
	[AGENT_TRANSCRIPTS] = { "transcripts", .flags = SETTING_PATH },
	[AGENT_TRANSCRIPT_NAMES] = { "transcript-names", .flags = SETTING_LIST },
	[AGENT_SIGN_IN] = { "sign-in" },
	[AGENT_SIGN_IN_ALLOW] = { "sign-in-allow", .flags = SETTING_LIST },
	[AGENT_HOSTS] = { "hosts", .flags = SETTING_LIST },
	[AGENT_REQUESTS] = { "requests", .flags = SETTING_LIST },
	[AGENT_HEADER] = { "header" },
	[AGENT_PREFIX] = { "prefix" },
	[AGENT_CARRIERS] = { "carriers", .flags = SETTING_LIST },
	[AGENT_ALIAS] = { "alias" },
	[AGENT_BASE_URL] = { "base-url" },
	[AGENT_WHEN] = { "when" },
};

static bool is_word(const char *text, size_t length, const char *characters)
{
	return isalnum((unsigned char)*text) && length <= NAME_LIMIT &&
	       strspn(text, characters) >= length;
}

const char *agent_choose(struct agent *agent, const char *text)
{
	const char *at = strchrnul(text, '@');

	if (!is_word(text, (size_t)(at - text), LOWER_CASE) ||
	    (*at && !is_word(at + 1, strlen(at + 1), LOWER_CASE ".")))
		return "write NAME or NAME@VERSION in lower case, or none; 'hutch agent ls' lists "
		       "the names";
	free(agent->name);
	free(agent->version);
	agent->refused = equal(text, "none");
	agent->name = agent->refused ? NULL : xstrndup(text, (size_t)(at - text));
	agent->version = *at ? xstrdup(at + 1) : NULL;
	return NULL;
}

void agent_free(struct agent *agent)
{
	FOR_EACH_OF(struct agent_value, value, agent->values, agent->value_count) {
		free(value->key);
		free(value->text);
		free(value->place);
	}
	free(agent->values);
	free(agent->name);
	free(agent->version);
	free(agent->folder);
	free(agent->formats);
	strings_free(&agent->keys);
	strings_free(&agent->hosts);
}

const char *agent_get(const struct agent *agent, enum agent_field field)
{
	const char *last = NULL;

	FOR_EACH_AGENT_VALUE(value, agent, field)
		last = value->text;
	return last;
}

/* Sets `*key` to "" for [agent], and else to the key's name. */
static char *enter_section(struct agent *agent, const char *title, char **key)
{
	AUTO_FREE char *name = ini_title_after(title, "key");

	free(*key);
	*key = xstrdup(name ?: "");
	if (name && *name && !name[text_variable_length(name)])
		strings_add_once(&agent->keys, name);
	else if (strcasecmp(title, "agent") != 0)
		return xformat("unknown section [%.100s]; a preset has [agent], and [key VARIABLE]",
			       title);
	return NULL;
}

static const char *check_text(enum agent_field field, const char *text)
{
	AUTO_FREE char *padded = xformat("%s/", text);
	const char *rest = after_prefix(text, "~/");
	bool is_variable = field == AGENT_ALIAS || field == AGENT_BASE_URL || field == AGENT_PASS ||
			   field == AGENT_WHEN;
	bool is_anywhere = field == AGENT_READ_ONLY || field == AGENT_NOTE;

	if (is_variable && text[text_variable_length(text)])
		return "write the name of a variable, without a $";
	if (field == AGENT_BACKGROUND)
		return rule_parse(text, RULE_ALLOW, &(struct rule){});
	if (field == AGENT_NOTE && ends_with(text, "/"))
		return "write the path of a file";
	if (field == AGENT_PACKAGE && strpbrk(text + 1, "@ \t"))
		return "write one npm package, without a version";
	if (field == AGENT_REQUESTS && !strpbrk(text, " \t"))
		return "write METHOD /PATH, and then the format of its body if it has one";
	if (!(fields[field].flags & SETTING_PATH))
		return NULL;
	if (!rest && is_anywhere)
		rest = after_prefix(text, "/");
	if (rest && *rest && !strstr(padded, "/../") && !strstr(padded, "/./"))
		return NULL;
	return is_anywhere ? "write a path that starts with ~/ or /, without . or .."
			   : "write a path that starts with ~/, without . or ..";
}

static char *add_value(struct agent *agent, enum agent_field field, const char *key,
		       const char *text, const char *place)
{
	const char *problem = check_text(field, text);

	if (problem)
		return xformat("%s '%.300s': %s", fields[field].name, text, problem);
	if (agent->value_count == VALUE_LIMIT)
		return xformat("a preset takes at most %d values", VALUE_LIMIT);
	agent->values = xresize(agent->values, agent->value_count + 1, sizeof(*agent->values));
	agent->values[agent->value_count++] =
		(struct agent_value){ field, xstrdup(key), xstrdup(text), xstrdup(place) };
	return NULL;
}

static char *read_key(struct agent *agent, const char *key, const struct ini_line *line,
		      const char *place)
{
	const struct setting *setting = setting_nearest(fields, line->key);
	AUTO_STRINGS struct strings items = {};
	AUTO_FREE char *value = xstrdup(line->value);
	char *problem = NULL;

	if (!setting)
		return xformat("unknown key '%.100s'; the manual's page on agents lists the keys",
			       line->key);
	if (strcasecmp(line->key, setting->name) != 0)
		return xformat("unknown key '%.100s'; did you mean '%s'?", line->key,
			       setting->name);

	enum agent_field field = (enum agent_field)(setting - fields);

	if (!key || !*key != (field < AGENT_HOSTS))
		return xformat("'%s' belongs under %s", setting->name,
			       field < AGENT_HOSTS ? "[agent]" : "[key VARIABLE]");
	strings_add_split(&items, text_unquote(value), setting->flags & SETTING_LIST ? "," : "");
	if (items.count == 0)
		return xformat("'%s' is empty; give it a value, or leave it out", setting->name);
	for (size_t i = 0; i < items.count && !problem; i++)
		problem = add_value(agent, field, key, text_unquote(items.items[i]), place);
	return problem;
}

static char *check_whole(const struct agent *agent, const char *path)
{
	AUTO_FREE char *script = xformat("%s/install", agent->folder);
	AUTO_STRINGS struct strings hosted = {};
	size_t instructions = 0;

	FOR_EACH_AGENT_VALUE(value, agent, AGENT_INSTRUCTIONS)
		if (++instructions > AGENT_INSTRUCTIONS_LIMIT)
			return xformat("%s: 'instructions' takes at most %d paths", value->place,
				       AGENT_INSTRUCTIONS_LIMIT);
	FOR_EACH_AGENT_VALUE(value, agent, AGENT_HOSTS)
		strings_add_once(&hosted, value->key);
	for (size_t i = 0; i < agent->keys.count; i++)
		if (strings_add_once(&hosted, agent->keys.items[i]))
			return xformat("%s: [key %s] needs 'hosts'", path, agent->keys.items[i]);
	if (!agent_get(agent, AGENT_TRANSCRIPTS) != !agent_get(agent, AGENT_TRANSCRIPT_NAMES))
		return xformat("%s: 'transcripts' and 'transcript-names' go together", path);
	if (!agent_get(agent, AGENT_PACKAGE) && access(script, F_OK) < 0)
		return xformat("%s: name an npm 'package', or put a script named install beside it",
			       path);
	return NULL;
}

char *agent_read(struct agent *agent, const char *folder)
{
	AUTO_FREE char *path = xformat("%s/" AGENT_FILE_NAME, folder), *key = NULL;
	AUTO_BUFFER struct buffer content = {}, lines = {};
	struct ini_line line;

	agent->folder = xstrdup(folder);
	if (!read_plain_file(path, INI_FILE_LIMIT, &content))
		return errno == EFBIG ? xformat("%s: a preset takes at most 1 MiB", path)
				      : xformat("cannot read the preset %s: %m", path);
	ini_split(&content, &lines);
	for (size_t offset = 0; ini_next(&lines, &offset, &line);) {
		AUTO_FREE char *place = xformat("%s:%s", path, line.number), *problem = NULL;

		if (equal(line.key, "!"))
			problem = xstrdup(line.value);
		else if (equal(line.key, "["))
			problem = enter_section(agent, line.value, &key);
		else
			problem = read_key(agent, key, &line, place);
		if (problem)
			return xformat("%s: %s", place, problem);
	}
	return check_whole(agent, path);
}
