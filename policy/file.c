/*
 * inih splits a line into key and value. The reader below hands it one clean line at a time, so
 * that indentation is not a continuation and a long line is not cut in two.
 */
#include "policy/file.h"

#include <ctype.h>
#include <dirent.h>
#include <ini.h>
#include <libgen.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/folders.h"
#include "base/io.h"
#include "base/text.h"
#include "policy/trusted.h"

enum {
	FILE_LIMIT = 1 * MIB,
	LINE_LIMIT = 64 * KIB,
};

struct reading {
	struct policy *policy;
	const char *path;
	enum file_role role;
	char *rest;
	unsigned line;
	const char *section;
	char *problem;
};

/* Text pasted from a web page has no-break spaces. */
static void plain_spaces(char *line)
{
	for (char *space; (space = strstr(line, "\xc2\xa0"));) {
		*space = ' ';
		memmove(space + 1, space + 2, strlen(space + 2) + 1);
	}
}

/* A comment starts at # or ; after white space, unless that is within quotes. */
static void cut_comment(char *line)
{
	for (char *c = line; *c; c++) {
		char *closing = *c == '"' || *c == '\'' ? strchr(c + 1, *c) : NULL;
		bool starts_word = c == line || isspace((unsigned char)c[-1]);

		if (closing && (starts_word || strchr("=,", c[-1]))) {
			c = closing;
		} else if ((*c == '#' || *c == ';') && starts_word) {
			*c = '\0';
			return;
		}
	}
}

/* inih would pass over an unknown section that is empty, and over text after the bracket. */
static char *enter_section(struct reading *reading, char *line)
{
	if (!ends_with(line, "]"))
		return xstrdup("write a section as [name], alone on its line");
	line[strlen(line) - 1] = '\0';

	const char *name = text_trim(line + 1);

	for (const struct setting *setting = settings; setting->name; setting++)
		if (setting->section && strcasecmp(setting->section, name) == 0) {
			reading->section = setting->section;
			return NULL;
		}
	return xformat("unknown section [%.100s]; the sections are [network], [workspace], [task] "
		       "and [vm]",
		       name);
}

static char *next_line(char *out, int size, void *context)
{
	struct reading *reading = context;

	if (!reading->rest || reading->problem)
		return NULL;

	char *line = reading->rest, *end = line + strcspn(line, "\r\n");

	reading->rest = !*end ? NULL : end + (after_prefix(end, "\r\n") ? 2 : 1);
	reading->line++;
	*end = '\0';
	plain_spaces(line);
	cut_comment(line);
	line = text_trim(line);
	*out = '\0';
	if (*line == '[')
		reading->problem = enter_section(reading, line);
	else if (*line && !strchr(line, '='))
		reading->problem = xformat("'%.100s' is not KEY = VALUE; a list stays on one line, "
					   "or repeats its key",
					   line);
	else if (strlen(line) > LINE_LIMIT || !text_copy(out, (size_t)size, line))
		reading->problem =
			xstrdup("the line is longer than 64 KiB; repeat the key instead");
	return out;
}

static char *expand_path(const char *file, const char *value)
{
	AUTO_FREE char *home = folder_home(), *folder = xstrdup(file);

	if (*value == '/' || !*value)
		return xstrdup(value);
	if (after_prefix(value, "~/") || equal(value, "~"))
		return xformat("%s%s", home, value + 1);
	return xformat("%s/%s", dirname(folder), value);
}

static char *apply_key(struct reading *reading, const char *key, const char *value)
{
	const struct setting *setting = setting_nearest(key);

	if (!setting)
		return xformat("unknown key '%.100s'; 'hutch run --help' lists the keys", key);
	if (!setting->section)
		return xformat("unknown key '%.100s'; --%s is only a flag", key, setting->name);
	if (strcasecmp(key, setting->name) != 0)
		return xformat("unknown key '%.100s'; did you mean '%s'?", key, setting->name);
	if (!reading->section || !equal(reading->section, setting->section))
		return xformat("'%s' belongs under [%s]", setting->name, setting->section);
	if (reading->role == FILE_ADMINISTRATOR && !(setting->flags & SETTING_TIGHTENS))
		return xformat("'%s' belongs in a user's policy; this file can only deny, protect "
			       "and hide",
			       setting->name);

	AUTO_FREE char *copy = xstrdup(value);
	const char *plain = text_unquote(copy);
	AUTO_FREE char *path =
		setting->flags & SETTING_PATH ? expand_path(reading->path, plain) : NULL;
	AUTO_FREE char *problem = setting_apply(setting, reading->policy, path ?: plain);

	return problem ? xformat("%s %s", setting->name, problem) : NULL;
}

static int take_key(void *context, const char *section UNUSED, const char *key, const char *value)
{
	struct reading *reading = context;

	reading->problem = apply_key(reading, key, value);
	return !reading->problem;
}

char *policy_read_file(struct policy *policy, const char *path, enum file_role role)
{
	AUTO_BUFFER struct buffer content = {};

	if (!read_file(path, FILE_LIMIT, &content))
		return errno == EFBIG ? xformat("%s: a policy file takes at most 1 MiB", path)
				      : xformat("cannot read the policy file %s: %m", path);
	if (strlen(content.data) != content.size)
		return xformat("%s: the file has NUL bytes, as UTF-16 does; save it as UTF-8",
			       path);

	struct reading reading = { .policy = policy, .path = path, .role = role };

	reading.rest = (char *)after_prefix(content.data, "\xef\xbb\xbf") ?: content.data;
	/* Debian's build of inih takes its options at run time. */
	ini_max_line = LINE_LIMIT + 3;
	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;

	bool parsed = ini_parse_stream(next_line, &reading, take_key, &reading) == 0;
	AUTO_FREE char *problem = reading.problem;

	if (parsed && !problem)
		return NULL;
	return xformat("%s:%u: %s", path, reading.line, problem ?: "write KEY = VALUE");
}

static char *read_trusted(struct policy *policy, const char *path, enum file_role role)
{
	if (path_is_exposed(policy->workspace, path))
		return xformat("the task could rewrite the policy file %s; move it out of the "
			       "workspace, or name it .hutch.ini",
			       path);
	return policy_read_file(policy, path, role);
}

/* A dangling symlink counts as present: the rules that it should lead to must not just vanish. */
static char *read_if_present(struct policy *policy, const char *folder, const char *name,
			     enum file_role role)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name);
	struct stat status;

	if (lstat(path, &status) < 0 && errno == ENOENT)
		return NULL;
	return read_trusted(policy, path, role);
}

static int is_policy_name(const struct dirent *entry)
{
	return *entry->d_name != '.' && ends_with(entry->d_name, ".ini");
}

static char *read_administrator_files(struct policy *policy)
{
	const char *folder = FOLDER_SYSTEM_POLICY "/policy.d";
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_policy_name, alphasort);

	if (count < 0 && errno != ENOENT)
		return xformat("cannot read the policy folder %s: %m", folder);

	char *problem =
		read_if_present(policy, FOLDER_SYSTEM_POLICY, "policy.ini", FILE_ADMINISTRATOR);

	for (int i = 0; i < count; i++) {
		if (!problem)
			problem = read_if_present(policy, folder, entries[i]->d_name,
						  FILE_ADMINISTRATOR);
		free(entries[i]);
	}
	return problem;
}

char *policy_read_files(struct policy *policy)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG);
	char *problem = read_administrator_files(policy);

	if (!problem)
		problem = read_if_present(policy, config, "policy.ini", FILE_USER);
	for (size_t i = 0; i < policy->files.count && !problem; i++)
		problem = read_trusted(policy, policy->files.items[i], FILE_USER);
	return problem;
}
