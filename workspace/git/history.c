/*
 * The file server keeps a protected file as it is, but git can still record another version of it,
 * which a later checkout on the host would put in place.
 */
#include "workspace/git/history.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/report.h"
#include "workspace/host_tools.h"
#include "workspace/review.h"

enum {
	PATH_CHECK_LIMIT = 50
};

#define GIT_FAILED "git is missing, or cannot read the repository"

/* `words` are split at spaces, and `path` follows them if there is one. */
static bool git(const struct sharing *sharing, const char *words, const char *path, int input,
		struct buffer *output)
{
	AUTO_STRINGS struct strings command = {};
	AUTO_BUFFER struct buffer unwanted = {};

	host_tools_git(&command, sharing->git_folder, sharing->git_top);
	strings_add_split(&command, words, " ");
	if (path)
		strings_add(&command, path);
	return host_tools_run_here(&command, input, output ?: &unwanted);
}

static void report_unreviewed(const char *subject, const char *reason)
{
	report_send(CHILD_REPORT_FD, REPORT_UNREVIEWED, subject, reason);
}

static bool has_repository(const struct sharing *sharing)
{
	return access(sharing->git_folder, F_OK) == 0;
}

/* Where hutch found no repository, the folder is the one that git init would make. */
static bool expects_repository(const struct sharing *sharing)
{
	const struct share *share = sharing_find_writable(sharing, sharing->git_folder);
	const char *inside = share && share->kind == SHARE_WORKSPACE
				     ? path_beneath(share->path, sharing->git_folder)
				     : NULL;

	return !inside || (*inside && !equal(inside, ".git")) || has_repository(sharing);
}

void git_state_read(const struct sharing *sharing, struct git_state *state)
{
	if (state->index.data)
		return;
	buffer_append(&state->index, "", 0);
	buffer_append(&state->tips, "", 0);
	state->expected = expects_repository(sharing);
	state->read = !state->expected ||
		      (git(sharing, "ls-files --stage -z", NULL, -1, &state->index) &&
		       git(sharing, "rev-list --no-walk --ignore-missing --all --reflog", NULL, -1,
			   &state->tips));
}

static const char *path_of(const char *index_record)
{
	return (strchr(index_record, '\t') ?: "\t") + 1;
}

/* The whole working tree is judged, also where it is larger than the workspace. */
static struct path_info info_in_tree(struct path_rules *rules, const char *path)
{
	AUTO_FREE char *whole = xformat("%s/%s", rules->sharing->git_top, path);
	struct share tree = { .kind = SHARE_WORKSPACE };

	text_copy(tree.path, sizeof(tree.path), rules->sharing->git_top);
	return path_rules_lookup(rules, &tree, whole);
}

static bool is_protected(struct path_rules *rules, const char *path)
{
	struct path_info info = info_in_tree(rules, path);

	/* The name mise is one for sources too. */
	return zone_is_protected(path_info_zone(&info, S_IFREG)) || zone_is_git(info.zone) ||
	       (zone_is_tool_folder(info.zone) && info.zone != ZONE_MISE) || info.hidden ||
	       info.no_symlink;
}

static void report(const struct sharing *sharing, enum report_kind kind, const char *path,
		   const char *detail)
{
	AUTO_FREE char *whole = xformat("%s/%s", sharing->git_top, path);

	review_report(sharing, kind, whole, detail);
}

void git_report_tracked(struct path_rules *rules, struct git_state *state)
{
	if (rules->sharing->protection.hide.size == 0)
		return;
	git_state_read(rules->sharing, state);
	if (!state->read)
		report_unreviewed("whether git tracks a hidden file", GIT_FAILED);
	FOR_EACH_RECORD(record, &state->index)
		if (info_in_tree(rules, path_of(record)).hidden)
			report(rules->sharing, REPORT_TRACKED, path_of(record), "");
}

static void check_path(const struct sharing *sharing, struct git_state *state, const char *path)
{
	AUTO_FREE char *whole = xformat("%s/%s", sharing->git_top, path);
	const char *elsewhere =
		path_beneath(sharing->git_top, sharing_workspace(sharing)) ? "" : sharing->git_top;
	struct stat status;

	git_versions_forget(&state->versions, whole);
	if (!git(sharing, "diff-index --cached --quiet HEAD --", path, -1, NULL))
		report(sharing, REPORT_STAGED, path, elsewhere);
	else if (!git(sharing, "diff --no-ext-diff --no-textconv --quiet --", path, -1, NULL))
		report(sharing, REPORT_BEHIND, path, elsewhere);
	else if (lstat(whole, &status) == 0 &&
		 !git(sharing, "ls-files --error-unmatch --", path, -1, NULL))
		report(sharing, REPORT_LEFT_OVER, path, "");
}

/* Both listings are sorted by path, so one pass finds the records that only one of them has. */
static bool check_index(struct path_rules *rules, struct git_state *before,
			const struct buffer *after)
{
	const char *old = before->index.data, *new = after->data;
	AUTO_STRINGS struct strings changed = {};

	while ((*old || *new) && changed.count <= PATH_CHECK_LIMIT) {
		int order = !*old ? 1 : !*new ? -1 : strcmp(path_of(old), path_of(new));
		const char *path = path_of(order < 0 ? old : new);

		if (!equal(old, new) && is_protected(rules, path) &&
		    strings_add_once(&changed, path))
			check_path(rules->sharing, before, path);
		old += order <= 0 ? strlen(old) + 1 : 0;
		new += order >= 0 ? strlen(new) + 1 : 0;
	}
	return changed.count <= PATH_CHECK_LIMIT;
}

void git_report_commits(struct path_rules *rules, const struct buffer *log)
{
	const char *commit = "", *first = NULL;

	/* No path starts with a slash. A line feed comes before a commit's first. */
	FOR_EACH_RECORD(record, log) {
		const char *path = record + (record == first && *record == '\n');

		if (*record == '/') {
			commit = record + 1;
			first = record + strlen(record) + 1;
		} else if (*path && is_protected(rules, path)) {
			report(rules->sharing, REPORT_COMMIT, path, commit);
		}
	}
}

/* The reflogs count as refs, since that is where the older stashes are. */
static bool check_commits(struct path_rules *rules, const struct buffer *old_tips)
{
	AUTO_BUFFER struct buffer excluded = {}, log = {};
	AUTO_STRINGS struct strings tips = {};

	strings_add_split(&tips, old_tips->data, "\n");
	for (size_t i = 0; i < tips.count; i++) {
		AUTO_FREE char *line = xformat("^%s\n", tips.items[i]);

		buffer_append(&excluded, line, strlen(line));
	}

	AUTO_CLOSE int input = make_sealed_file("commits", excluded.data, excluded.size);
	bool whole =
		git(rules->sharing, GIT_LOG_OF_PATHS " --all --reflog --stdin", NULL, input, &log);

	git_report_commits(rules, &log);
	return whole;
}

static void check_repository(struct path_rules *rules, struct git_state *before)
{
	static const char subject[] = "all of git's index and commits";
	AUTO_BUFFER struct buffer index = {};

	if (!has_repository(rules->sharing)) {
		if (before->expected)
			report_unreviewed(subject, "the repository is gone, or out of reach");
		return;
	}

	bool commits = before->read && check_commits(rules, &before->tips);
	bool listed = git(rules->sharing, "ls-files --stage -z", NULL, -1, &index);

	if (listed && !check_index(rules, before, &index))
		report_unreviewed(subject, "too many protected files have changed there");
	if (!listed || !commits)
		report_unreviewed(subject, GIT_FAILED);
}

/* Then git only undid an edit of the user's in its own view, as git stash does. */
static bool is_as_in_index(const struct sharing *sharing, struct git_state *state, const char *path)
{
	const char *inside = path_beneath(sharing->git_top, path);
	AUTO_FREE char *object = inside ? xformat(":0:%s", inside) : NULL;
	AUTO_BUFFER struct buffer content = {};

	return object && git(sharing, "cat-file --filters", object, -1, &content) &&
	       git_versions_match(&state->versions, path, &content);
}

static void check_versions(const struct sharing *sharing, struct git_state *state)
{
	AUTO_STRINGS struct strings paths = {};

	git_versions_list_differing(&state->versions, &paths);
	for (size_t i = 0; i < MIN(paths.count, PATH_CHECK_LIMIT); i++)
		if (!is_as_in_index(sharing, state, paths.items[i]))
			review_report(sharing, REPORT_WRITE, paths.items[i],
				      "it is protected, so git's change to it stayed in the guest");
	if (paths.count > PATH_CHECK_LIMIT || state->versions.overflowed)
		report_unreviewed("all the protected files that git tried to change",
				  "there are too many");
}

void git_report_changes(struct path_rules *rules, struct git_state *before)
{
	if (before->written)
		check_repository(rules, before);
	check_versions(rules->sharing, before);
}
