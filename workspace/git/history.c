/*
 * The file server keeps a protected file as it is, but git can still record another version of it,
 * which a later checkout on the host would put in place.
 */
#include <sys/stat.h>

#include "base/io.h"
#include "base/program.h"
#include "base/text.h"
#include "protocol/report.h"
#include "workspace/host_tools.h"
#include "workspace/review.h"

enum {
	PATH_CHECK_LIMIT = 50
};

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
	return program_run(command.items, (char *[]){ NULL }, input, false, output ?: &unwanted);
}

void git_state_read(const struct sharing *sharing, struct git_state *state)
{
	buffer_append(&state->index, "", 0);
	buffer_append(&state->tips, "", 0);
	state->read = access(sharing->git_folder, F_OK) < 0 ||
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

	return info.zone != ZONE_OPEN || info.hidden || info.no_symlink;
}

static void report(const struct sharing *sharing, enum report_kind kind, const char *path,
		   const char *detail)
{
	AUTO_FREE char *whole = xformat("%s/%s", sharing->git_top, path);

	review_report(sharing, kind, whole, detail);
}

void git_report_tracked(struct path_rules *rules, const struct git_state *state)
{
	if (rules->sharing->protection.hide.size == 0)
		return;
	FOR_EACH_RECORD(record, &state->index)
		if (info_in_tree(rules, path_of(record)).hidden)
			report(rules->sharing, REPORT_TRACKED, path_of(record), "");
}

static void check_path(const struct sharing *sharing, const char *path)
{
	AUTO_FREE char *whole = xformat("%s/%s", sharing->git_top, path);
	struct stat status;

	if (!git(sharing, "diff-index --cached --quiet HEAD --", path, -1, NULL))
		report(sharing, REPORT_STAGED, path, "");
	else if (!git(sharing, "diff --no-ext-diff --no-textconv --quiet --", path, -1, NULL))
		report(sharing, REPORT_BEHIND, path, "");
	else if (lstat(whole, &status) == 0 &&
		 !git(sharing, "ls-files --error-unmatch --", path, -1, NULL))
		report(sharing, REPORT_LEFT_OVER, path, "");
}

/* Both listings are sorted by path, so one pass finds the records that only one of them has. */
static bool check_index(struct path_rules *rules, const struct buffer *before,
			const struct buffer *after)
{
	const char *old = before->data, *new = after->data;
	AUTO_STRINGS struct strings changed = {};

	while ((*old || *new) && changed.count <= PATH_CHECK_LIMIT) {
		int order = !*old ? 1 : !*new ? -1 : strcmp(path_of(old), path_of(new));
		const char *path = path_of(order < 0 ? old : new);

		if (!equal(old, new) && is_protected(rules, path) &&
		    strings_add_once(&changed, path))
			check_path(rules->sharing, path);
		old += order <= 0 ? strlen(old) + 1 : 0;
		new += order >= 0 ? strlen(new) + 1 : 0;
	}
	return changed.count <= PATH_CHECK_LIMIT;
}

/* The reflogs count as refs, since that is where the older stashes are. */
static bool check_commits(struct path_rules *rules, const struct buffer *old_tips)
{
	AUTO_BUFFER struct buffer excluded = {}, log = {};
	AUTO_STRINGS struct strings tips = {};
	const char *commit = "", *first = NULL;

	strings_add_split(&tips, old_tips->data, "\n");
	for (size_t i = 0; i < tips.count; i++) {
		AUTO_FREE char *line = xformat("^%s\n", tips.items[i]);

		buffer_append(&excluded, line, strlen(line));
	}

	AUTO_CLOSE int input = make_sealed_file("commits", excluded.data, excluded.size);
	bool whole = git(rules->sharing,
			 "log --ignore-missing --all --reflog --stdin -m --root --no-renames "
			 "--no-show-signature --name-only -z --format=/%h",
			 NULL, input, &log);

	/* No path starts with a slash. A line feed comes before a commit's first. */
	FOR_EACH_RECORD(record, &log) {
		const char *path = record + (record == first && *record == '\n');

		if (*record == '/') {
			commit = record + 1;
			first = record + strlen(record) + 1;
		} else if (*path && is_protected(rules, path)) {
			report(rules->sharing, REPORT_COMMIT, path, commit);
		}
	}
	return whole;
}

void git_report_changes(struct path_rules *rules, const struct git_state *before)
{
	AUTO_BUFFER struct buffer index = {};

	if (access(rules->sharing->git_folder, F_OK) < 0)
		return;

	bool commits = before->read && check_commits(rules, &before->tips);

	if (!git(rules->sharing, "ls-files --stage -z", NULL, -1, &index) ||
	    !check_index(rules, &before->index, &index) || !commits)
		report_send(CHILD_REPORT_FD, REPORT_UNREVIEWED, "all of git's index and commits",
			    "git is missing or failed, or too much has changed");
}
