/* What git's settings, and the files that lead to them, point to. */
#include "base/path.h"
#include "workspace/git/config.h"
#include "workspace/git/vet.h"
#include "workspace/scan/job.h"

enum {
	HEADER_LIMIT = 300
};

/* Goes through a file one setting at a time, so that each has its line. */
struct settings {
	const char *rest;
	const char *header; /* of the section */
	size_t header_length;
	unsigned line, next_line;
	struct buffer one; /* a whole file, of the header and the setting */
};

static void settings_free(struct settings *settings)
{
	buffer_free(&settings->one);
}

static bool next_setting(struct settings *settings)
{
	const char *start = settings->rest + strspn(settings->rest, " \t");
	bool is_comment = *start == '#' || *start == ';', continued = *start;

	settings->one.size = 0;
	settings->line = ++settings->next_line;
	if (*start == '[') {
		settings->header = start;
		settings->header_length = MIN(strcspn(start, "]\n"), HEADER_LIMIT);
	} else if (settings->header) {
		buffer_append(&settings->one, settings->header, settings->header_length);
		buffer_append(&settings->one, "]\n", 2);
	}
	while (continued) {
		const char *end = strchrnul(start, '\n');
		const char *last = end > start && end[-1] == '\r' ? end - 1 : end;

		continued = *end && !is_comment && last > start && last[-1] == '\\';
		buffer_append(&settings->one, start,
			      (size_t)((continued ? last - 1 : last) - start));
		settings->rest = start = *end ? end + 1 : end;
		if (continued)
			settings->next_line++;
	}
	return *settings->rest ||
	       settings->one.size > (settings->header ? settings->header_length + 2 : 0);
}

/* To be freed; NULL if the setting is another. With no key, any setting that is not inert. */
static char *value_of(const struct settings *settings, const char *section, const char *key)
{
	AUTO_STRINGS struct strings values = {};

	git_config_values(settings->one.data ?: "", section, key, &values);
	return values.count > 0 ? xstrdup(values.items[0]) : NULL;
}

static char *join(const struct scan *scan, const char *folder, const char *path)
{
	const char *in_home = after_prefix(path, "~/");

	return *path == '/' ? xstrdup(path)
			    : xformat("%s/%s", in_home ? scan->host.sharing->home : folder,
				      in_home ?: path);
}

static void follow_hooks_path(struct scan *scan, const struct job *job, const char *path,
			      struct cause cause)
{
	struct path_rules *rules = &scan->guard->rules;
	struct patterns *folders = &rules->hook_folders;

	if (!*path || rules->sharing->protection.lifted & BIT(LIFT_GIT_HOOKS))
		return;
	if (*path == '%' || (*path == '~' && path[1] != '/'))
		scan_report(scan, job->path, "core.hooksPath is %.200s", path);

	AUTO_FREE char *whole = join(scan, job->project, path);

	cause.lift = LIFT_GIT_HOOKS;
	target_follow(scan, whole, (struct mark){ ZONE_HOST_RUN, .cause = cause },
		      &(struct job){ .project = job->project });

	/* A single name, such as "hooks", is too common to be protected wherever it stands. */
	AUTO_FREE char *plain = path_join("/", path), *anywhere = xformat("/**%s", plain);

	if (*path != '/' && *path != '~' && !strstr(path, "..") &&
	    (plain[1] == '.' || strchr(plain + 1, '/')) &&
	    !memmem(folders->text, folders->size, anywhere, strlen(anywhere) + 1) &&
	    !patterns_append(folders, anywhere))
		rules->overflowed = true;
}

/* Where the last core.worktree leads, to be freed; or NULL. */
static char *find_worktree(struct scan *scan, const struct job *job, const char *text)
{
	AUTO_STRINGS struct strings trees = {};

	git_config_values(text, "core", "worktree", &trees);
	if (trees.count == 0)
		return NULL;

	AUTO_FREE char *folder = path_folder(job->path);
	AUTO_FREE char *whole = join(scan, folder, trees.items[trees.count - 1]);

	return target_keep_way(scan, whole, (struct cause){ job->path });
}

void git_search_config(struct scan *scan, const struct job *job, const char *text)
{
	AUTO_FREE char *tree = find_worktree(scan, job, text);
	const struct job in_tree = { job->path, tree ?: job->project, job->format };
	CLEANUP(settings_free) struct settings settings = { text };
	CLEANUP(reading_end) struct reading reading;

	reading_begin(&reading, scan, &in_tree);
	FOR_EACH_PATTERN(path, &scan->host.sharing->hooks_paths)
		follow_hooks_path(scan, &in_tree, path, (struct cause){});
	while (next_setting(&settings)) {
		AUTO_FREE char *value = value_of(&settings, NULL, NULL);
		AUTO_FREE char *hooks = value ? value_of(&settings, "core", "hookspath") : NULL;
		AUTO_FREE char *included = value ? value_of(&settings, "include", "path") : NULL;

		if (hooks)
			follow_hooks_path(scan, &in_tree, hooks,
					  (struct cause){ job->path, settings.line });
		else if (included)
			source_report(&reading.source, REFERENCE_INCLUDE, reading.folder, included,
				      settings.line);
		else if (value)
			references_in_command(&reading.source,
					      &(struct command_text){ value, NULL, settings.line,
								      COMMAND_PERHAPS });
	}
}

static void add_job_for(struct scan *scan, const struct job *job, const char *folder,
			const char *name, enum syntax syntax)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name);

	if (target_type(scan, path))
		scan_add_job(scan, &(struct job){ path, job->project, { syntax, DIALECT_VCS } });
}

/* This folder is the working tree of the repository at the other end, whose config holds here. */
void git_search_pointer(struct scan *scan, const struct job *job, const char *text)
{
	const char *name = path_last_name(job->path);
	AUTO_FREE char *written = repository_pointer_target(name, text);
	AUTO_FREE char *folder = path_folder(job->path);
	AUTO_FREE char *whole = written ? join(scan, folder, written) : NULL;
	AUTO_FREE char *found = whole ? target_resolve(scan, whole) : NULL;
	AUTO_FREE char *target =
		found ? target_keep_way(scan, whole, (struct cause){ job->path }) : NULL;

	if (!target)
		return;

	const struct share *share = sharing_find_writable(scan->host.sharing, target);
	enum zone zone = path_rules_lookup(&scan->guard->rules, share, target).zone;

	if (zone != ZONE_GIT && zone != ZONE_GIT_MODULE && zone != ZONE_GIT_WORKTREE)
		target_follow(scan, target,
			      (struct mark){ zone_is_git_data(zone) ? ZONE_HOST_RUN : ZONE_GIT,
					     .cause = { job->path } },
			      &(struct job){ .project = job->project });
	add_job_for(scan, job, target, "config", SYNTAX_GIT_CONFIG);
	if (!(scan->host.sharing->protection.lifted & BIT(LIFT_CONFIG_WORKTREE)))
		add_job_for(scan, job, target, "config.worktree", SYNTAX_GIT_CONFIG);
	if (!name_is(name, "commondir"))
		add_job_for(scan, job, target, "commondir", SYNTAX_GIT_POINTER);
}
