#include "workspace/diff/differ.h"

#include "base/jail/spawn.h"
#include "workspace/diff/formats.h"
#include "workspace/diff/jail.h"

enum {
	NOTE_LIMIT = 20
};

static void comment_on_refs(struct diff *diff)
{
	const struct ref_changes *refs = &diff->refs;

	FOR_EACH_OF(const struct ref_change, ref, refs->items, refs->count) {
		AUTO_FREE char *line = ref_change_describe(ref);

		output_comment(&diff->output, "%s", line);
		for (size_t i = 0; i < ref->commits.count; i++)
			output_comment(&diff->output, "  %s", ref->commits.items[i]);
		if (ref->has_more_commits)
			output_comment(&diff->output, "  and more");
	}
	if (refs->more_losses + refs->more_others > 0)
		output_comment(&diff->output, "and %zu more changes to refs",
			       refs->more_losses + refs->more_others);
	if (refs->count == 0 && diff->differences.counts.has_git)
		output_comment(&diff->output, "git's own files changed, but no ref did");
}

/* Of a file's mode, git knows only whether its owner may run it. */
static bool has_mode_beyond_git(const struct difference *difference)
{
	mode_t old = difference->old.mode, new = difference->new.mode;

	return old != new && (old & S_IFMT) == (new &S_IFMT) &&
	       (!S_ISREG(new) || format_git_mode(old) == format_git_mode(new));
}

static void comment_on_rest(struct diff *diff)
{
	const struct differences *differences = &diff->differences;

	FOR_EACH_OF(const struct difference, item, differences->items, differences->count) {
		const struct file_state *state = item->new.mode ? &item->new : &item->old;
		bool has_other_xattrs = item->kind == DIFFERENCE_CHANGED &&
					change_has_other_xattrs(&diff->changes, item->change);

		if (has_other_xattrs)
			output_comment(&diff->output, "changed the extended attributes of %s",
				       change_name(item->change));
		if (has_mode_beyond_git(item))
			output_comment(&diff->output, "changed the mode of %s from %o to %o",
				       change_name(item->change), item->old.mode & ALLPERMS,
				       item->new.mode &ALLPERMS);
		else if (!file_state_has_content(state) && !has_other_xattrs)
			output_comment(&diff->output, "%s the %s %s", difference_names[item->kind],
				       S_ISDIR(state->mode) ? "folder" : "special file",
				       change_name(item->change));
	}
	if (differences->counts.in_packages > 0)
		output_comment(
			&diff->output,
			"%zu changed in package folders; to see them, name the folder after --",
			differences->counts.in_packages);
}

static void note_later_changes(struct diff *diff)
{
	const struct differences *differences = &diff->differences;
	size_t count = 0;

	FOR_EACH_OF(const struct difference, item, differences->items, differences->count) {
		if ((!item->is_later && !item->change->was_edited) || ++count > NOTE_LIMIT)
			continue;
		output_print(&diff->output, OUTPUT_NOTE,
			     item->is_later
				     ? "%s has changed since the task"
				     : "%s is compared with what you saved while the task ran",
			     change_name(item->change));
	}
	if (count > NOTE_LIMIT)
		output_print(&diff->output, OUTPUT_NOTE, "and %zu more", count - NOTE_LIMIT);
	if (differences->reverted > 0)
		output_print(&diff->output, OUTPUT_NOTE,
			     "%zu of the task's files %s as before again", differences->reverted,
			     differences->reverted == 1 ? "is" : "are");
}

void differ_main(void)
{
	const struct differ_settings *settings = spawn_read_longer_settings(sizeof(*settings));
	struct diff diff = { settings };
	struct jail jail;

	jail_begin(&jail);
	comparison_bind(&jail);
	changes_load(&diff.changes, &settings->set,
		     diff_jail_enter(&jail, &settings->set, &settings->sharing), false);
	differences_find(&diff.differences, &diff.changes, settings->paths, DIFFER_FROM_NOW);
	refs_compare(&diff.refs, &diff.changes, settings->paths, REFS_WITH_COMMITS);
	note_later_changes(&diff);
	if (settings->format == DIFF_JSON) {
		format_json(&diff);
	} else if (settings->format == DIFF_STAT) {
		comment_on_refs(&diff);
		format_stat(&diff);
	} else {
		comment_on_refs(&diff);
		comment_on_rest(&diff);
		format_patch(&diff);
	}
	output_flush(&diff.output);
	_exit(diff.left_out > 0);
}
