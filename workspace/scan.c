/*
 * A rule on a name is worth little if the file under it only points elsewhere. So symlinks are
 * followed, instructions searched for imports, and settings for the scripts that they run; each
 * target gets a mark, and is searched in its turn. Packages and git's objects are not searched.
 */
#include "workspace/scan.h"

#include "base/channel.h"
#include "base/log.h"
#include "base/path.h"
#include "workspace/git/config.h"
#include "workspace/git/vet.h"
#include "workspace/notes.h"
#include "workspace/references.h"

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

struct scan {
	struct guard *guard;
	struct host host;
	const char *scope;
	struct job *jobs;
	size_t job_count;
	struct path_rules
		followed[SYNTAX_GIT_POINTER + 1]; /* serve as sets of the targets already seen */
	enum zone link_zone;			  /* for the symlinks on the way to a target */
};

static void add_job(struct scan *scan, const char *path, enum zone zone, enum syntax syntax,
		    const char *project)
{
	scan->jobs = xresize(scan->jobs, scan->job_count + 1, sizeof(struct job));
	scan->jobs[scan->job_count++] =
		(struct job){ xstrdup(path), zone, syntax, xstrdup(project) };
}

static void mark_or_die(struct path_rules *rules, const char *path, struct mark mark)
{
	if (!path_rules_mark(rules, path, mark))
		die("the workspace's agent configuration points to too many files to protect");
}

static void mark(struct scan *scan, const char *path, struct mark mark)
{
	if (!sharing_find_writable(scan->host.sharing, path))
		return;
	mark_or_die(&scan->guard->rules, path, mark);
	if (zone_is_protected(MAX(mark.zone, mark.file_zone)) &&
	    host_type(scan->host, path) != (mark.zone ? 0 : S_IFDIR))
		message_send(scan->guard->review_fd, NOTE_PROTECTED, path, strlen(path));
}

static ssize_t read_link(void *scan, const char *path, char *target, size_t size)
{
	return host_read_link(((struct scan *)scan)->host, path, target, size);
}

/* Even a name that the path only passes through, as in a/../b, must not become a symlink. */
static bool keep_way(void *context, const char *path, bool is_link)
{
	struct scan *scan = context;

	mark(scan, path, (struct mark){ .file_zone = is_link ? scan->link_zone : ZONE_OPEN });
	return true;
}

/* Where a path in a file leads from `folder`. With `keep`, the way there gets marks. */
static char *resolve(struct scan *scan, const char *folder, const char *path, bool keep)
{
	const struct path_walker walker = { read_link, keep ? keep_way : NULL, scan };
	const char *in_home = after_prefix(path, "~/");

	return strlen(path) < PATH_MAX ? path_walk(in_home ? scan->host.sharing->home : folder,
						   in_home ?: path, &walker)
				       : NULL;
}

/* Marks where `path` leads, and has that searched as `syntax` unless it has been. */
static void follow(struct scan *scan, const struct job *from, const char *folder, const char *path,
		   struct mark wanted, enum syntax syntax)
{
	enum zone zone = MAX(wanted.zone, wanted.file_zone);

	scan->link_zone = MAX(zone, ZONE_HOST_RUN);

	AUTO_FREE char *target = resolve(scan, folder, path, true);

	if (!target || !sharing_find_writable(scan->host.sharing, target))
		return;
	mark(scan, target, wanted);
	if ((wanted.zone == ZONE_OPEN && host_type(scan->host, target) != S_IFREG) ||
	    path_rules_find_mark(&scan->followed[syntax], target).zone >= zone)
		return;
	mark_or_die(&scan->followed[syntax], target, (struct mark){ .zone = zone });
	add_job(scan, target, zone, syntax, from->project);
}

static void follow_scripts(struct scan *scan, const struct job *job, const struct strings *words)
{
	struct mark wanted = { .file_zone = MAX(job->zone, ZONE_HOST_RUN) };

	for (size_t i = 0; i < words->count; i++) {
		AUTO_FREE char *target = resolve(scan, job->project, words->items[i], false);
		mode_t type = target ? host_type(scan->host, target) : S_IFDIR;

		if (type == S_IFREG || (!type && reference_looks_like_script(words->items[i])))
			follow(scan, job, job->project, words->items[i], wanted, SYNTAX_NONE);
	}
}

static void follow_hooks_path(struct scan *scan, const struct job *job, const char *path)
{
	struct patterns *folders = &scan->guard->rules.hook_folders;

	if (!*path || scan->host.sharing->protection.lifted & BIT(LIFT_GIT_HOOKS))
		return;
	follow(scan, job, job->project, path, (struct mark){ .zone = ZONE_HOST_RUN }, SYNTAX_NONE);

	/* A single name, such as "hooks", is too common to be protected wherever it stands. */
	AUTO_FREE char *plain = path_join("/", path), *anywhere = xformat("/**%s", plain);

	if (*path != '/' && *path != '~' && !strstr(path, "..") &&
	    (plain[1] == '.' || strchr(plain + 1, '/')) &&
	    !memmem(folders->text, folders->size, anywhere, strlen(anywhere) + 1) &&
	    !patterns_append(folders, anywhere))
		die("the workspace's repositories have too many folders of hooks to protect");
}

static void search_git_config(struct scan *scan, const struct job *job, const char *folder,
			      const char *text)
{
	AUTO_STRINGS struct strings trees = {}, hooks = {}, includes = {}, active = {}, words = {};

	git_config_values(text, "core", "worktree", &trees);
	git_config_values(text, "core", "hookspath", &hooks);
	git_config_values(text, "include", "path", &includes);
	git_config_values(text, NULL, NULL, &active);
	scan->link_zone = ZONE_HOST_RUN;

	AUTO_FREE char *tree =
		trees.count ? resolve(scan, folder, trees.items[trees.count - 1], true) : NULL;
	struct job in_tree = { .zone = ZONE_HOST_RUN, .project = tree ?: job->project };

	follow_hooks_path(scan, &in_tree, scan->host.sharing->hooks_path);
	for (size_t i = 0; i < hooks.count; i++)
		follow_hooks_path(scan, &in_tree, hooks.items[i]);
	for (size_t i = 0; i < includes.count; i++)
		follow(scan, &in_tree, folder, includes.items[i],
		       (struct mark){ .file_zone = ZONE_HOST_RUN }, SYNTAX_GIT_CONFIG);
	for (size_t i = 0; i < active.count; i++)
		if (strings_add_once(&hooks, active.items[i]))
			references_in_command(active.items[i], &words);
	follow_scripts(scan, &in_tree, &words);
}

/*
 * The repository at the other end has this folder for its working tree, so its config is read for
 * it.
 */
static void search_git_pointer(struct scan *scan, const struct job *job, const char *folder,
			       const char *text)
{
	bool common = name_is(path_last_name(job->path), "commondir");
	AUTO_FREE char *written = repository_pointer_target(path_last_name(job->path), text);
	AUTO_FREE char *target = written ? resolve(scan, folder, written, false) : NULL;
	const struct share *share =
		target ? sharing_find_writable(scan->host.sharing, target) : NULL;

	if (!share)
		return;
	scan->link_zone = ZONE_HOST_RUN;
	free(resolve(scan, folder, written, true));

	enum zone zone = path_rules_lookup(&scan->guard->rules, share, target).zone;
	AUTO_FREE char *config = xformat("%s/config", target),
		       *commondir = xformat("%s/commondir", target);

	if (zone != ZONE_GIT && zone != ZONE_GIT_MODULE && zone != ZONE_GIT_WORKTREE)
		follow(scan, job, "/", target,
		       (struct mark){ .zone = zone == ZONE_GIT_DATA ? ZONE_HOST_RUN : ZONE_GIT },
		       SYNTAX_NONE);
	add_job(scan, config, ZONE_GIT_CONFIG, SYNTAX_GIT_CONFIG, job->project);
	if (!common)
		add_job(scan, commondir, ZONE_GIT_DATA, SYNTAX_GIT_POINTER, job->project);
}

static void search_file(struct scan *scan, const struct job *job)
{
	AUTO_FREE char *folder = path_folder(job->path);
	AUTO_STRINGS struct strings paths = {};
	AUTO_BUFFER struct buffer content = {};

	/* Of a longer file, the start is searched. */
	if (job->syntax == SYNTAX_NONE ||
	    (!host_read(scan->host, job->path, FILE_LIMIT, &content) && errno != EFBIG))
		return;
	if (job->syntax == SYNTAX_GIT_CONFIG) {
		search_git_config(scan, job, folder, content.data);
	} else if (job->syntax == SYNTAX_GIT_POINTER) {
		search_git_pointer(scan, job, folder, content.data);
	} else if (job->syntax == SYNTAX_MARKDOWN) {
		/* Read through a symlink, its imports may start at the link's folder. */
		references_in_markdown(content.data, &paths);
		for (size_t i = 0; i < 2 * paths.count; i++) {
			const char *path = paths.items[i / 2],
				   *base = i % 2 ? job->project : folder;
			AUTO_FREE char *target = resolve(scan, base, path, false);

			if (target && (base == folder || host_type(scan->host, target)))
				follow(scan, job, base, path,
				       (struct mark){ .file_zone = ZONE_AGENT }, SYNTAX_MARKDOWN);
		}
	} else {
		(job->syntax == SYNTAX_JSON ? references_in_json : references_in_toml)(content.data,
										       &paths);
		follow_scripts(scan, job, &paths);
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
	return !folder->info.holds_packages && folder->info.zone != ZONE_GIT_DATA &&
	       !ends_with(folder->path, "/.claude/worktrees");
}

static void search_entry(struct scan *scan, const struct job *job, const struct subject *folder,
			 const char *entry)
{
	const char *name = entry + 1;
	mode_t type = entry_type(entry);
	AUTO_SUBJECT child = guard_child(scan->guard, folder, name);
	enum zone zone = path_info_zone(&child.info, type);
	enum syntax syntax = syntax_of(name, zone);
	/* A project is the folder in which the protected names begin. */
	struct job inner = { .project =
				     folder->info.zone == ZONE_OPEN ? folder->path : job->project };

	if (scan->scope && S_ISDIR(type) && zone == ZONE_OPEN &&
	    sharing_find_writable(scan->host.sharing, child.path) ==
		    sharing_find_writable(scan->host.sharing, scan->scope) &&
	    !path_beneath(child.path, scan->scope) && !path_beneath(scan->scope, child.path))
		return;
	if (S_ISLNK(type) && zone != ZONE_OPEN && zone != ZONE_GIT_DATA && zone != ZONE_GIT_MODULE)
		follow(scan, &inner, folder->path, name, (struct mark){ .zone = zone }, syntax);
	else if (S_ISDIR(type) ? is_worth_entering(&child) : syntax != SYNTAX_NONE)
		add_job(scan, child.path, zone, syntax, inner.project);
}

static void search_folder(struct scan *scan, const struct job *job)
{
	const struct share *share = sharing_find_writable(scan->host.sharing, job->path);
	const struct subject folder = { job->path,
					path_rules_lookup(&scan->guard->rules, share, job->path) };
	AUTO_STRINGS struct strings entries = {};

	host_list(scan->host, job->path, &entries);
	for (size_t i = 0; i < entries.count; i++)
		search_entry(scan, job, &folder, entries.items[i]);
}

void scan_run(struct guard *guard)
{
	scan_run_for(guard, NULL);
}

void scan_run_for(struct guard *guard, const char *path)
{
	struct scan scan = { .guard = guard, .host = guard_host(guard), .scope = path };
	const struct sharing *sharing = scan.host.sharing;

	for (size_t i = 0; i < sharing->count; i++)
		if (sharing->shares[i].kind <= SHARE_GIT)
			add_job(&scan, sharing->shares[i].path, ZONE_OPEN, SYNTAX_NONE,
				sharing->git_top);
	while (scan.job_count > 0) {
		struct job job = scan.jobs[--scan.job_count];

		if (host_type(scan.host, job.path) == S_IFDIR)
			search_folder(&scan, &job);
		else
			search_file(&scan, &job);
		free(job.path);
		free(job.project);
	}
	free(scan.jobs);
	FOR_EACH(followed, scan.followed)
		path_rules_free(followed);
}
