/* Which files are read and how, and what their references mean for the files that they name. */
#include <fnmatch.h>

#include "base/path.h"
#include "workspace/scan/job.h"

enum {
	FILE_LIMIT = 32 * MIB
};

#define BY_ENDING SYNTAX_NONE

/* For what the host runs, by the name that lifts it. The first row that matches counts. */
static const struct {
	enum lift lift;
	const char *pattern; /* for the whole path */
	struct format format;
} host_formats[] = {
	{ LIFT_CONFIG_WORKTREE, "*", { SYNTAX_GIT_CONFIG, DIALECT_VCS } },
	{ LIFT_ENVRC, "*", { SYNTAX_SHELL, DIALECT_HOOK_MANAGER } },
	{ LIFT_HUSKY, "*/.husky/[!._]*", { SYNTAX_SHELL, DIALECT_HOOK_MANAGER } },
	{ LIFT_LEFTHOOK, "*", { BY_ENDING, DIALECT_HOOK_MANAGER } },
	{ LIFT_PRE_COMMIT, "*", { BY_ENDING, DIALECT_HOOK_MANAGER } },
	{ LIFT_VSCODE_TASKS, "*", { SYNTAX_JSON, DIALECT_EDITOR } },
	{ LIFT_VSCODE_SETTINGS, "*", { SYNTAX_JSON, DIALECT_EDITOR } },
	{ LIFT_VSCODE_MCP, "*", { SYNTAX_JSON, DIALECT_AGENT } },
	{ LIFT_CODE_WORKSPACE, "*", { SYNTAX_JSON, DIALECT_EDITOR } },
	{ LIFT_DEVCONTAINER, "*devcontainer.json", { SYNTAX_JSON, DIALECT_CONTAINER } },
	{ LIFT_ZED, "*/settings.json", { SYNTAX_JSON, DIALECT_AGENT } },
	{ LIFT_ZED, "*/tasks.json", { SYNTAX_JSON, DIALECT_EDITOR } },
	{ LIFT_MISE, "*.toml", { SYNTAX_TOML, DIALECT_MISE } },
	{ LIFT_JJ, "*.toml", { SYNTAX_TOML, DIALECT_VCS } },
	{ LIFT_HG, "*/hgrc*", { SYNTAX_HGRC, DIALECT_VCS } },
	{ LIFT_SAPLING, "*/config", { SYNTAX_HGRC, DIALECT_VCS } },
};

/* By a file's name. */
static const struct {
	const char *pattern;
	enum syntax syntax;
} syntaxes[] = {
	{ "*.json", SYNTAX_JSON },	    { "*.json[c5]", SYNTAX_JSON },
	{ "*.hook", SYNTAX_JSON },	    { "*.toml", SYNTAX_TOML },
	{ "*.yml", SYNTAX_YAML },	    { "*.yaml", SYNTAX_YAML },
	{ ".*modes", SYNTAX_YAML },	    { "*crushrc", SYNTAX_SHELL },
	{ "*.md", SYNTAX_MARKDOWN },	    { "*.md[cx]", SYNTAX_MARKDOWN },
	{ ".*rules", SYNTAX_MARKDOWN },	    { ".*rules-*", SYNTAX_MARKDOWN },
	{ ".goosehints", SYNTAX_MARKDOWN }, { ".augment-guidelines", SYNTAX_MARKDOWN },
};

static void (*const readers[])(const struct source *source, const char *text) = {
	[SYNTAX_MARKDOWN] = references_in_markdown, [SYNTAX_IMPORTED] = references_in_imported,
	[SYNTAX_JSON] = references_in_json,	    [SYNTAX_TOML] = references_in_toml,
	[SYNTAX_YAML] = references_in_yaml,	    [SYNTAX_SHELL] = references_in_shell,
	[SYNTAX_HGRC] = references_in_hgrc,
};

static enum syntax syntax_by_name(const char *path)
{
	FOR_EACH(row, syntaxes)
		if (fnmatch(row->pattern, path_last_name(path), FNM_CASEFOLD) == 0)
			return row->syntax;
	return SYNTAX_NONE;
}

struct format format_of(const struct subject *file)
{
	const char *name = path_last_name(file->path);
	enum zone zone = MAX(file->info.zone, file->info.likeness);

	if (zone == ZONE_GIT_CONFIG)
		return (struct format){ SYNTAX_GIT_CONFIG, DIALECT_VCS };
	if (zone == ZONE_GIT || name_is(name, "commondir"))
		return (struct format){ SYNTAX_GIT_POINTER, DIALECT_VCS };
	if (zone == ZONE_AGENT)
		return (struct format){ syntax_by_name(name),
					strcasestr(name, "crush") ? DIALECT_CRUSH : DIALECT_AGENT };
	FOR_EACH(row, host_formats) {
		if (zone != ZONE_HOST_RUN || row->lift != file->info.cause.lift ||
		    fnmatch(row->pattern, file->path, FNM_CASEFOLD) != 0)
			continue;

		enum syntax syntax = row->format.syntax ?: syntax_by_name(name);

		return (struct format){ syntax == SYNTAX_MARKDOWN ? SYNTAX_NONE : syntax,
					row->format.dialect };
	}
	return (struct format){};
}

/* Once for each reading of a file. */
static void report_line(struct reading *reading, const struct reference *reference,
			const char *verb, const char *remark)
{
	AUTO_FREE char *plain = *reference->path == '/' ? path_join("/", reference->path) : NULL;
	const char *shown = plain && reference->kind != REFERENCE_UNKNOWN
				    ? sharing_shorten(reading->scan->host.sharing, plain)
				    : reference->path;

	if (!reading->has_reported)
		scan_report(reading->scan, reading->job->path, "line %u %s %.200s%s",
			    reference->line, verb, shown, remark);
	reading->has_reported = true;
}

static struct mark mark_for(const struct reading *reading, const struct reference *reference)
{
	return (struct mark){ .file_zone = ZONE_REFERENCED,
			      .cause = { reading->job->path, reference->line } };
}

/* For a file that may point back into the workspace. */
static void follow_and_read(struct reading *reading, const struct reference *reference,
			    struct mark mark, const struct job *then)
{
	if (!target_follow(reading->scan, reference->path, mark, then))
		report_line(reading, reference, "reads", ", which is outside the workspace");
}

static void follow_import(struct reading *reading, const struct reference *reference)
{
	AUTO_FREE char *target = target_resolve(reading->scan, reference->path);
	AUTO_FREE char *written = path_folder(reference->path);
	AUTO_FREE char *folder = target ? target_resolve(reading->scan, written) : NULL;
	bool is_text = reference_is_text(reference->path) || (target && reference_is_text(target));
	struct mark mark = mark_for(reading, reference);
	struct job then = { .project = folder ?: reading->folder,
			    .format = { is_text ? SYNTAX_MARKDOWN : SYNTAX_IMPORTED } };

	if (!is_text) {
		mark.file_zone = ZONE_OPEN;
		mark.reported = true;
	}
	/* Prose has many an @ that is no import. */
	if (ends_with(reference->path, ".md") && reference->folder == reading->source.folder)
		follow_and_read(reading, reference, mark, &then);
	else
		target_follow(reading->scan, reference->path, mark, &then);
}

static void follow_script(struct reading *reading, const struct reference *reference)
{
	AUTO_FREE char *target = target_resolve(reading->scan, reference->path);
	mode_t type = target ? target_type(reading->scan, target) : 0;
	bool is_run = reference->kind == REFERENCE_SCRIPT;

	if (is_run && S_ISDIR(type))
		report_line(reading, reference, "runs the folder", "");
	else if (is_run || S_ISREG(type) || (reference->kind == REFERENCE_LIKELY && !type))
		target_follow(reading->scan, reference->path, mark_for(reading, reference), NULL);
}

static void take_reference(void *context, const struct reference *reference)
{
	struct reading *reading = context;
	struct job then = *reading->job;
	AUTO_FREE char *folder = NULL;

	switch (reference->kind) {
	case REFERENCE_IMPORT:
		follow_import(reading, reference);
		break;
	case REFERENCE_SOURCED:
		folder = target_resolve(reading->scan, reference->folder);
		then.project = folder ?: then.project;
		then.format.syntax = SYNTAX_SHELL;
		follow_and_read(reading, reference, mark_for(reading, reference), &then);
		break;
	case REFERENCE_INCLUDE:
		if (then.format.dialect != DIALECT_VCS)
			then.format.syntax = syntax_by_name(reference->path) ?: then.format.syntax;
		follow_and_read(reading, reference, mark_for(reading, reference), &then);
		break;
	case REFERENCE_UNKNOWN:
		report_line(reading, reference, "has", "");
		break;
	default:
		follow_script(reading, reference);
	}
}

static char *find_top(struct scan *scan, const char *project)
{
	char *folder = xstrdup(project);

	while (!equal(folder, "/") && sharing_find_writable(scan->host.sharing, folder)) {
		AUTO_FREE char *git = xformat("%s/.git", folder), *inner = folder;

		if (target_type(scan, git))
			return xstrdup(inner);
		folder = path_folder(inner);
	}
	free(folder);

	/* A folder of --write need not lie in the workspace's working tree. */
	const struct sharing *sharing = scan->host.sharing;
	const struct share *share = sharing_find_writable(sharing, project);

	return xstrdup(share && share->kind == SHARE_WORKSPACE &&
				       !path_beneath(sharing->git_top, project)
			       ? share->path
			       : sharing->git_top);
}

void reading_begin(struct reading *reading, struct scan *scan, const struct job *job)
{
	*reading = (struct reading){ .scan = scan,
				     .job = job,
				     .folder = path_folder(job->path),
				     .top = find_top(scan, job->project) };
	reading->source = (struct source){
		reading->folder,     job->project,   reading->top, scan->host.sharing->home,
		job->format.dialect, take_reference, reading
	};
}

void reading_end(struct reading *reading)
{
	free(reading->folder);
	free(reading->top);
}

/* Returns the text, or NULL. Of a file that is too long, the start is searched. */
static const char *read_text(struct scan *scan, const struct job *job, struct buffer *content)
{
	bool may_be_anything = job->format.syntax == SYNTAX_IMPORTED;

	if (!host_read(scan->host, job->path, FILE_LIMIT, content) && errno != ENOENT) {
		if (errno != EFBIG)
			scan_report(scan, job->path, "it cannot be read: %m");
		else
			scan_report(scan, job->path, "only its first 32 MiB were read");
	}
	if (!content->data)
		return NULL;
	if (strlen(content->data) < content->size && !may_be_anything)
		scan_report(scan, job->path, "it has NUL bytes; save it as UTF-8");
	for (char *c = content->data; (c = strchr(c, '\0')) < content->data + content->size;)
		*c = ' ';
	return after_prefix(content->data, "\xef\xbb\xbf") ?: content->data;
}

/* A carriage return alone ends a line in YAML, in Markdown and in a comment of JSON. */
static void unify_line_ends(char *text)
{
	for (char *c = text; (c = strchr(c, '\r')); c++)
		if (c[1] != '\n')
			*c = '\n';
}

void file_search(struct scan *scan, const struct job *job)
{
	AUTO_BUFFER struct buffer content = {};
	const char *text = job->format.syntax ? read_text(scan, job, &content) : NULL;

	if (!text)
		return;
	if (job->format.syntax == SYNTAX_GIT_CONFIG) {
		git_search_config(scan, job, text);
	} else if (job->format.syntax == SYNTAX_GIT_POINTER) {
		git_search_pointer(scan, job, text);
	} else {
		CLEANUP(reading_end) struct reading reading;

		if (job->format.syntax != SYNTAX_SHELL)
			unify_line_ends(content.data);
		reading_begin(&reading, scan, job);
		readers[job->format.syntax](&reading.source, text);
	}
}
