/*
 * A rule on a name is worth little if the file under it only points elsewhere. So symlinks are
 * followed, instructions searched for imports, and settings for the scripts that they run; each
 * target gets a mark, and is searched in its turn. Packages and git's objects are not searched.
 */
#include "workspace/survey.h"

#include "base/channel.h"
#include "base/log.h"
#include "base/path.h"
#include "workspace/git/config.h"
#include "workspace/git/vet.h"
#include "workspace/mentions.h"
#include "workspace/notes.h"

enum {
	FILE_LIMIT = 4 * MIB
};

enum syntax {
	SYNTAX_NONE,
	SYNTAX_MARKDOWN,
	SYNTAX_JSON,
	SYNTAX_TOML,
	SYNTAX_GIT_CONFIG,
	SYNTAX_GIT_POINTER,
};

struct job {
	char *path;
	enum zone zone;
	enum syntax syntax;
	char *project; /* where its commands are run from */
};

struct survey {
	struct guard *guard;
	struct host host;
	struct job *jobs;
	size_t job_count;
	struct judge
		followed[SYNTAX_GIT_POINTER + 1]; /* serve as sets of the targets already seen */
	enum zone link_zone;			  /* for the symlinks on the way to a target */
};

static void add_job(struct survey *survey, const char *path, enum zone zone, enum syntax syntax,
		    const char *project)
{
	survey->jobs = xresize(survey->jobs, survey->job_count + 1, sizeof(struct job));
	survey->jobs[survey->job_count++] =
		(struct job){ xstrdup(path), zone, syntax, xstrdup(project) };
}

static void mark_or_die(struct judge *judge, const char *path, struct mark mark)
{
	if (!judge_mark(judge, path, mark))
		die("the workspace's agent configuration points to too many files to protect");
}

static void mark(struct survey *survey, const char *path, struct mark mark)
{
	if (!sharing_find_writable(survey->host.sharing, path))
		return;
	mark_or_die(&survey->guard->judge, path, mark);
	if (zone_is_protected(MAX(mark.zone, mark.file_zone)) &&
	    host_type(survey->host, path) != (mark.zone ? 0 : S_IFDIR))
		message_send(survey->guard->review_fd, NOTE_PROTECTED, path, strlen(path));
}

static ssize_t read_link(void *survey, const char *path, char *target, size_t size)
{
	return host_read_link(((struct survey *)survey)->host, path, target, size);
}

/* Even a name that the path only passes through, as in a/../b, must not become a symlink. */
static bool keep_way(void *context, const char *path, bool is_link)
{
	struct survey *survey = context;

	mark(survey, path, (struct mark){ .file_zone = is_link ? survey->link_zone : ZONE_OPEN });
	return true;
}

/* Where a path in a file leads from `folder`. With `keep`, the way there gets marks. */
static char *resolve(struct survey *survey, const char *folder, const char *path, bool keep)
{
	const struct path_walker walker = { read_link, keep ? keep_way : NULL, survey };
	const char *in_home = after_prefix(path, "~/");

	return strlen(path) < PATH_MAX ? path_walk(in_home ? survey->host.sharing->home : folder,
						   in_home ?: path, &walker)
				       : NULL;
}

/* Marks where `path` leads, and has that searched as `syntax` unless it has been. */
static void follow(struct survey *survey, const struct job *from, const char *folder,
		   const char *path, struct mark wanted, enum syntax syntax)
{
	enum zone zone = MAX(wanted.zone, wanted.file_zone);

	survey->link_zone = MAX(zone, ZONE_HOST_RUN);

	AUTO_FREE char *target = resolve(survey, folder, path, true);

	if (!target || !sharing_find_writable(survey->host.sharing, target))
		return;
	mark(survey, target, wanted);
	if ((wanted.zone == ZONE_OPEN && host_type(survey->host, target) != S_IFREG) ||
	    judge_find_mark(&survey->followed[syntax], target).zone >= zone)
		return;
	mark_or_die(&survey->followed[syntax], target, (struct mark){ .zone = zone });
	add_job(survey, target, zone, syntax, from->project);
}

static void follow_scripts(struct survey *survey, const struct job *job,
			   const struct strings *words)
{
	struct mark wanted = { .file_zone = MAX(job->zone, ZONE_HOST_RUN) };

	for (size_t i = 0; i < words->count; i++) {
		AUTO_FREE char *target = resolve(survey, job->project, words->items[i], false);
		mode_t type = target ? host_type(survey->host, target) : S_IFDIR;

		if (type == S_IFREG || (!type && mention_looks_like_script(words->items[i])))
			follow(survey, job, job->project, words->items[i], wanted, SYNTAX_NONE);
	}
}

static void follow_hooks_path(struct survey *survey, const struct job *job, const char *path)
{
	struct patterns *folders = &survey->guard->judge.hook_folders;

	if (!*path || survey->host.sharing->protection.lifted & BIT(LIFT_GIT_HOOKS))
		return;
	follow(survey, job, job->project, path, (struct mark){ .zone = ZONE_HOST_RUN },
	       SYNTAX_NONE);

	/* A single name, such as "hooks", is too common to be protected wherever it stands. */
	AUTO_FREE char *plain = path_join("/", path), *anywhere = xformat("/**%s", plain);

	if (*path != '/' && *path != '~' && !strstr(path, "..") &&
	    (plain[1] == '.' || strchr(plain + 1, '/')) &&
	    !memmem(folders->text, folders->size, anywhere, strlen(anywhere) + 1) &&
	    !patterns_append(folders, anywhere))
		die("the workspace's repositories have too many folders of hooks to protect");
}

static void search_git_config(struct survey *survey, const struct job *job, const char *folder,
			      const char *text)
{
	AUTO_STRINGS struct strings trees = {}, hooks = {}, includes = {}, active = {}, words = {};

	git_config_values(text, "core", "worktree", &trees);
	git_config_values(text, "core", "hookspath", &hooks);
	git_config_values(text, "include", "path", &includes);
	git_config_values(text, NULL, NULL, &active);
	survey->link_zone = ZONE_HOST_RUN;

	AUTO_FREE char *tree =
		trees.count ? resolve(survey, folder, trees.items[trees.count - 1], true) : NULL;
	struct job in_tree = { .zone = ZONE_HOST_RUN, .project = tree ?: job->project };

	follow_hooks_path(survey, &in_tree, survey->host.sharing->hooks_path);
	for (size_t i = 0; i < hooks.count; i++)
		follow_hooks_path(survey, &in_tree, hooks.items[i]);
	for (size_t i = 0; i < includes.count; i++)
		follow(survey, &in_tree, folder, includes.items[i],
		       (struct mark){ .file_zone = ZONE_HOST_RUN }, SYNTAX_GIT_CONFIG);
	for (size_t i = 0; i < active.count; i++)
		if (strings_add_once(&hooks, active.items[i]))
			mentions_in_command(active.items[i], &words);
	follow_scripts(survey, &in_tree, &words);
}

/*
 * The repository at the other end has this folder for its working tree, so its config is read for
 * it.
 */
static void search_git_pointer(struct survey *survey, const struct job *job, const char *folder,
			       const char *text)
{
	bool common = name_is(path_last_name(job->path), "commondir");
	AUTO_FREE char *written = repository_pointer_target(path_last_name(job->path), text);
	AUTO_FREE char *target = written ? resolve(survey, folder, written, false) : NULL;
	const struct share *share =
		target ? sharing_find_writable(survey->host.sharing, target) : NULL;

	if (!share)
		return;
	survey->link_zone = ZONE_HOST_RUN;
	free(resolve(survey, folder, written, true));

	enum zone zone = standing_of(&survey->guard->judge, share, target).zone;
	AUTO_FREE char *config = xformat("%s/config", target),
		       *commondir = xformat("%s/commondir", target);

	if (zone != ZONE_GIT && zone != ZONE_GIT_MODULE && zone != ZONE_GIT_WORKTREE)
		follow(survey, job, "/", target,
		       (struct mark){ .zone = zone == ZONE_GIT_DATA ? ZONE_HOST_RUN : ZONE_GIT },
		       SYNTAX_NONE);
	add_job(survey, config, ZONE_GIT_CONFIG, SYNTAX_GIT_CONFIG, job->project);
	if (!common)
		add_job(survey, commondir, ZONE_GIT_DATA, SYNTAX_GIT_POINTER, job->project);
}

static void search_file(struct survey *survey, const struct job *job)
{
	AUTO_FREE char *folder = path_folder(job->path);
	AUTO_STRINGS struct strings paths = {};
	AUTO_BUFFER struct buffer content = {};

	/* Of a longer file, the start is searched. */
	if (job->syntax == SYNTAX_NONE ||
	    (!host_read(survey->host, job->path, FILE_LIMIT, &content) && errno != EFBIG))
		return;
	if (job->syntax == SYNTAX_GIT_CONFIG) {
		search_git_config(survey, job, folder, content.data);
	} else if (job->syntax == SYNTAX_GIT_POINTER) {
		search_git_pointer(survey, job, folder, content.data);
	} else if (job->syntax == SYNTAX_MARKDOWN) {
		/* Read through a symlink, its imports may start at the link's folder. */
		mentions_in_markdown(content.data, &paths);
		for (size_t i = 0; i < 2 * paths.count; i++) {
			const char *path = paths.items[i / 2],
				   *base = i % 2 ? job->project : folder;
			AUTO_FREE char *target = resolve(survey, base, path, false);

			if (target && (base == folder || host_type(survey->host, target)))
				follow(survey, job, base, path,
				       (struct mark){ .file_zone = ZONE_AGENT }, SYNTAX_MARKDOWN);
		}
	} else {
		(job->syntax == SYNTAX_JSON ? mentions_in_json : mentions_in_toml)(content.data,
										   &paths);
		follow_scripts(survey, job, &paths);
	}
}

static enum syntax syntax_of(const char *name, enum zone zone)
{
	const char *ending = strrchr(name + 1, '.') ?: "";

	if (zone == ZONE_GIT_CONFIG || name_is(name, "config.worktree"))
		return SYNTAX_GIT_CONFIG;
	if (zone == ZONE_GIT || name_is(name, "commondir"))
		return SYNTAX_GIT_POINTER;
	if (name_is(ending, ".json") || name_is(ending, ".jsonc"))
		return zone == ZONE_AGENT || name_is(name, "mcp.json") ? SYNTAX_JSON : SYNTAX_NONE;
	if (zone != ZONE_AGENT || ends_with(name, "ignore"))
		return SYNTAX_NONE;
	if (name_is(ending, ".toml"))
		return SYNTAX_TOML;
	return name_is(ending, ".md") || name_is(ending, ".mdc") || ends_with(name, "rules")
		       ? SYNTAX_MARKDOWN
		       : SYNTAX_NONE;
}

/* Claude Code keeps whole checkouts there, whose configuration is not this project's. */
static bool is_worth_entering(const struct subject *folder)
{
	return !folder->standing.holds_packages && folder->standing.zone != ZONE_GIT_DATA &&
	       !ends_with(folder->path, "/.claude/worktrees");
}

static void search_entry(struct survey *survey, const struct job *job, const struct subject *folder,
			 const char *entry)
{
	const char *name = entry + 1;
	mode_t type = entry_type(entry);
	AUTO_SUBJECT child = guard_child(survey->guard, folder, name);
	enum zone zone = standing_zone(&child.standing, type);
	enum syntax syntax = syntax_of(name, zone);
	/* A project is the folder in which the protected names begin. */
	struct job inner = { .project = folder->standing.zone == ZONE_OPEN ? folder->path
									   : job->project };

	if (S_ISLNK(type) && zone != ZONE_OPEN && zone != ZONE_GIT_DATA && zone != ZONE_GIT_MODULE)
		follow(survey, &inner, folder->path, name, (struct mark){ .zone = zone }, syntax);
	else if (S_ISDIR(type) ? is_worth_entering(&child) : syntax != SYNTAX_NONE)
		add_job(survey, child.path, zone, syntax, inner.project);
}

static void search_folder(struct survey *survey, const struct job *job)
{
	const struct share *share = sharing_find_writable(survey->host.sharing, job->path);
	const struct subject folder = { job->path,
					standing_of(&survey->guard->judge, share, job->path) };
	AUTO_STRINGS struct strings entries = {};

	host_list(survey->host, job->path, &entries);
	for (size_t i = 0; i < entries.count; i++)
		search_entry(survey, job, &folder, entries.items[i]);
}

void survey_run(struct guard *guard)
{
	struct survey survey = { .guard = guard, .host = guard_host(guard) };
	const struct sharing *sharing = survey.host.sharing;

	for (size_t i = 0; i < sharing->count; i++)
		if (sharing->shares[i].kind <= SHARE_GIT)
			add_job(&survey, sharing->shares[i].path, ZONE_OPEN, SYNTAX_NONE,
				sharing->git_top);
	while (survey.job_count > 0) {
		struct job job = survey.jobs[--survey.job_count];

		if (host_type(survey.host, job.path) == S_IFDIR)
			search_folder(&survey, &job);
		else
			search_file(&survey, &job);
		free(job.path);
		free(job.project);
	}
	free(survey.jobs);
	FOR_EACH(followed, survey.followed)
		judge_free(followed);
}
