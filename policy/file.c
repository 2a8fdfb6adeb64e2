#include "policy/file.h"

#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/ini.h"
#include "policy/settings.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

enum {
	NOTICE_LIMIT = 20
};

/* In the order of their strength. */
enum pass {
	PASS_PLAIN,
	PASS_PROJECT,
	PASS_PROFILE,
	PASS_NEVER, /* another project's, or another profile's */
};

struct reading {
	const struct policy_file *file;
	struct policy *policy;
	enum pass pass;	     /* to which the section belongs */
	const char *section; /* of the table, or NULL where any key may stand */
	bool in_section;
	char *secret;
};

static char *expand_path(const char *file, const char *value)
{
	AUTO_FREE char *home = folder_home(), *folder = path_folder(file);

	if (*value == '/' || !*value)
		return xstrdup(value);
	if (after_prefix(value, "~/") || equal(value, "~"))
		return xformat("%s%s", home, value + 1);
	return strchr(file, '/') ? xformat("%s/%s", folder, value) : xstrdup(value);
}

static char *enter_project(struct reading *reading, const char *given)
{
	AUTO_FREE char *path = expand_path(reading->file->path, given);
	AUTO_FREE char *real = *path == '/' ? path_real(path) : NULL;
	const char *workspace = reading->policy->workspace;

	if ((*given != '/' && *given != '~') || (*given == '~' && given[1] && given[1] != '/') ||
	    strchr(given, '*'))
		return xstrdup("write [project PATH], with a folder that starts with / or ~/ and "
			       "no wildcard; it covers the folders beneath");
	reading->pass =
		real && workspace && path_beneath(real, workspace) ? PASS_PROJECT : PASS_NEVER;
	return NULL;
}

static char *enter_section(struct reading *reading, const char *title)
{
	AUTO_FREE char *profile = ini_title_after(title, "profile");
	AUTO_FREE char *project = ini_title_after(title, "project");
	const char *chosen = reading->policy->profile;

	free(reading->secret);
	reading->secret = ini_title_after(title, "secret");
	reading->pass = PASS_PLAIN;
	reading->section = NULL;
	reading->in_section = true;
	if (project)
		return enter_project(reading, project);
	if (profile)
		reading->pass =
			chosen && strcasecmp(chosen, profile) == 0 ? PASS_PROFILE : PASS_NEVER;
	if (profile || reading->secret)
		return *(profile ?: reading->secret) ? NULL : xformat("write [%.20s NAME]", title);
	for (const struct setting *setting = settings; setting->name; setting++)
		if (setting->section && strcasecmp(setting->section, title) == 0)
			reading->section = setting->section;
	if (reading->section)
		return NULL;
	return xformat("unknown section [%.100s]; the sections are [network], [workspace], [task], "
		       "[agent], [vm], [serve], [limits], [secret NAME], [profile NAME] and "
		       "[project PATH]",
		       title);
}

static char *find_key(const struct reading *reading, const char *key, const struct setting **found)
{
	const struct setting *setting =
		setting_nearest(reading->secret ? secret_settings : settings, key);

	*found = setting;
	if (!setting && reading->secret)
		return xformat("unknown key '%.100s'; a secret has hosts, header, carriers, "
			       "command, file, variable, field, user, ttl and timeout",
			       key);
	if (!setting)
		return xformat("unknown key '%.100s'; 'hutch run --help' lists the keys", key);
	if (!setting->section)
		return xformat("unknown key '%.100s'; --%s is only a flag", key, setting->name);
	if (strcasecmp(key, setting->name) != 0)
		return xformat("unknown key '%.100s'; did you mean '%s'?", key, setting->name);
	if (!reading->in_section ||
	    (reading->section && !equal(reading->section, setting->section)))
		return xformat("'%s' belongs under [%s]", setting->name, setting->section);
	return NULL;
}

static char *check_author(enum author author, const struct setting *setting, const char *value)
{
	if (author == AUTHOR_USER && setting->flags & SETTING_LIMIT)
		return xformat("'%s' belongs in the administrator's policy, " FOLDER_SYSTEM_POLICY
			       "/policy.ini",
			       setting->name);
	if (author == AUTHOR_ADMINISTRATOR && !setting_tightens(setting, value) &&
	    !(setting->flags & (SETTING_LIMIT | SETTING_LOCKS)))
		return xformat("'%s' belongs in a user's policy; this file can only deny, protect, "
			       "hide and limit",
			       setting->name);
	return NULL;
}

static void note_ignored(struct policy *policy, const char *place, const struct setting *setting)
{
	if (policy->notices.count < NOTICE_LIMIT)
		strings_add_format(
			&policy->notices,
			"%s: ignored '%s': a repository's policy can only deny, protect and hide",
			place, setting->name);
}

static char *apply_key(const struct reading *reading, struct policy *policy,
		       const struct ini_line *line, const char *place)
{
	const struct origin origin = { reading->file->author, place, reading->secret };
	AUTO_FREE char *copy = xstrdup(line->value);
	const char *value = text_unquote(copy);
	const struct setting *setting;
	char *mistake = find_key(reading, line->key, &setting)
				?: check_author(origin.author, setting, value);

	if (mistake)
		return mistake;
	if (origin.author == AUTHOR_REPOSITORY && !setting_tightens(setting, value)) {
		note_ignored(policy, place, setting);
		return NULL;
	}

	const char *unnamed =
		origin.secret ? secret_find(policy, origin.secret, &policy->secret) : NULL;

	if (unnamed)
		return xformat("[secret %.100s]: %s", origin.secret, unnamed);

	AUTO_FREE char *path =
		setting_takes_path(setting, value) ? expand_path(reading->file->path, value) : NULL;
	AUTO_FREE char *problem = policy_apply(policy, setting, path ?: value, &origin);

	return problem ? xformat("%s %s", setting->name, problem) : NULL;
}

static char *apply_file(const struct policy_file *file, struct policy *policy, enum pass pass)
{
	struct reading reading = { file, policy };
	char *message = NULL;
	struct ini_line line;
	AUTO_POLICY unused;

	policy_init(&unused);
	for (size_t offset = 0; !message && ini_next(&file->lines, &offset, &line);) {
		AUTO_FREE char *place = xformat("%s:%.10s", file->path, line.number);
		AUTO_FREE char *problem = NULL;

		if (equal(line.key, "!")) {
			problem = xstrdup(line.value);
		} else if (equal(line.key, "[")) {
			problem = enter_section(&reading, line.value);
			policy_free(&unused);
			policy_init(&unused);
		} else if (reading.pass == pass) {
			problem = apply_key(&reading, policy, &line, place);
		} else if (reading.pass == PASS_NEVER && pass == PASS_PLAIN) {
			problem = apply_key(&reading, &unused, &line, place);
		}
		message = problem ? xformat("%s: %s", place, problem) : NULL;
	}
	free(reading.secret);
	return message;
}

/* The administrator's go first in full, so that their locks hold against every other section. */
char *policy_files_apply(const struct policy_files *files, struct policy *policy)
{
	char *problem = NULL;

	for (int administrator = 1; administrator >= 0; administrator--)
		for (enum pass pass = PASS_PLAIN; pass < PASS_NEVER; pass++)
			for (size_t i = 0; i < files->count && !problem; i++)
				if (administrator ==
				    (files->items[i].author == AUTHOR_ADMINISTRATOR))
					problem = apply_file(&files->items[i], policy, pass);
	return problem;
}

void policy_files_list_profiles(const struct policy_files *files, struct strings *names)
{
	struct ini_line line;

	for (size_t i = 0; i < files->count; i++)
		for (size_t offset = 0; ini_next(&files->items[i].lines, &offset, &line);) {
			AUTO_FREE char *name = equal(line.key, "[")
						       ? ini_title_after(line.value, "profile")
						       : NULL;

			if (name)
				strings_add_once(names, name);
		}
}

struct policy_file *policy_files_add(struct policy_files *files, const char *path,
				     enum author author)
{
	files->items = xresize(files->items, files->count + 1, sizeof(*files->items));
	files->items[files->count] = (struct policy_file){ xstrdup(path), author };
	return &files->items[files->count++];
}

void policy_files_free(struct policy_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		free(files->items[i].path);
		buffer_free(&files->items[i].lines);
	}
	free(files->items);
}

char *policy_files_read(struct policy_files *files, const char *path, enum author author)
{
	AUTO_BUFFER struct buffer content = {};

	if (!read_file(path, INI_FILE_LIMIT, &content))
		return errno == EFBIG ? xformat("%s: a policy file takes at most 1 MiB", path)
				      : xformat("cannot read the policy file %s: %m", path);
	ini_split(&content, &policy_files_add(files, path, author)->lines);
	return NULL;
}

static char *read_trusted(struct policy_files *files, const struct strings *writable,
			  const char *path, enum author author)
{
	if (path_is_exposed(writable, path))
		return xformat("the task could rewrite the policy file %s; move it out of the "
			       "workspace, or name it " REPOSITORY_POLICY_NAME,
			       path);
	return policy_files_read(files, path, author);
}

/* A dangling symlink counts as present: the rules that it should lead to must not just vanish. */
static char *read_if_present(struct policy_files *files, const struct strings *writable,
			     const char *folder, const char *name, enum author author)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name);
	struct stat status;

	if (lstat(path, &status) < 0 && errno == ENOENT)
		return NULL;
	return read_trusted(files, writable, path, author);
}

static int is_policy_name(const struct dirent *entry)
{
	return *entry->d_name != '.' && ends_with(entry->d_name, ".ini");
}

char *policy_files_find_administrator(struct policy_files *files, const struct policy *policy)
{
	const struct strings *writable = &policy->writable;
	const char *folder = FOLDER_SYSTEM_POLICY "/policy.d";
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_policy_name, alphasort);

	if (count < 0 && errno != ENOENT)
		return xformat("cannot read the policy folder %s: %m", folder);

	char *problem = read_if_present(files, writable, FOLDER_SYSTEM_POLICY, "policy.ini",
					AUTHOR_ADMINISTRATOR);

	for (int i = 0; i < count; i++) {
		if (!problem)
			problem = read_if_present(files, writable, folder, entries[i]->d_name,
						  AUTHOR_ADMINISTRATOR);
		free(entries[i]);
	}
	return problem;
}

char *policy_files_find(struct policy_files *files, const struct policy *policy)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG);
	char *problem = policy_files_find_administrator(files, policy);

	if (!problem)
		problem = read_if_present(files, &policy->writable, config, "policy.ini",
					  AUTHOR_USER);
	for (size_t i = 0; i < policy->files.count && !problem; i++)
		problem =
			read_trusted(files, &policy->writable, policy->files.items[i], AUTHOR_USER);
	return problem;
}
