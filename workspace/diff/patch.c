/* The unified diff. Git gives the hunks, and the names and modes are written here. */
#include "workspace/diff/formats.h"

enum {
	LEFT_OUT_LIMIT = 20
};

static void leave_out(struct diff *diff, const struct pair *pair)
{
	const char *name = change_name(pair->difference->change);

	if (++diff->left_out > LEFT_OUT_LIMIT)
		return;
	if (pair->problem)
		output_print(&diff->output, OUTPUT_NOTE, "left out %s: %s", name, pair->problem);
	else
		output_print(&diff->output, OUTPUT_NOTE, "left out %s: it is larger than %d MiB",
			     name, (int)(COMPARISON_FILE_LIMIT / MIB));
	if (diff->left_out == LEFT_OUT_LIMIT)
		output_print(&diff->output, OUTPUT_NOTE, "any further ones are not named");
}

struct section {
	struct output *output;
	const struct pair *pair;
	mode_t old_mode, new_mode; /* 0 for a side that is not there */
	char *old_name, *new_name; /* quoted, with a/ and b/ */
};

static void section_free(struct section *section)
{
	free(section->old_name);
	free(section->new_name);
}

static char *quote_name(const struct diff *diff, const char *side, const struct change *change)
{
	const char *name = change_name(change), *above = diff->settings->prefix;
	size_t length = strlen(above);

	/* A folder of --write may lie in the same working tree. */
	for (; length > 0 && after_prefix(name, "../"); name += strlen("../"))
		for (length--; length > 0 && above[length - 1] != '/';)
			length--;

	AUTO_FREE char *prefix = xformat("%s%.*s", side, (int)length, above);

	return output_quote(prefix, name);
}

static void write_header(const struct diff *diff, const struct section *section)
{
	const struct difference *difference = section->pair->difference;
	struct output *output = section->output;

	output_print(output, OUTPUT_HEADER, "diff --git %s %s\n", section->old_name,
		     section->new_name);
	if (!section->old_mode)
		output_print(output, OUTPUT_HEADER, "new file mode %o\n", section->new_mode);
	else if (!section->new_mode)
		output_print(output, OUTPUT_HEADER, "deleted file mode %o\n", section->old_mode);
	else if (section->old_mode != section->new_mode)
		output_print(output, OUTPUT_HEADER, "old mode %o\nnew mode %o\n", section->old_mode,
			     section->new_mode);
	if (difference->kind != DIFFERENCE_RENAMED)
		return;

	AUTO_FREE char *from = quote_name(diff, "", difference->source),
		       *to = quote_name(diff, "", difference->change);

	output_print(output, OUTPUT_HEADER,
		     "similarity index 100%%\nrename from %s\nrename to %s\n", from, to);
}

static const char *old_label(const struct section *section)
{
	return section->old_mode ? section->old_name : "/dev/null";
}

static const char *new_label(const struct section *section)
{
	return section->new_mode ? section->new_name : "/dev/null";
}

static void write_binary_notice(const struct section *section)
{
	output_print(section->output, OUTPUT_PLAIN, "Binary files %s and %s differ\n",
		     old_label(section), new_label(section));
}

/* A tab tells where a name with spaces ends. */
static void write_label(const struct section *section, const char *sign, const char *label)
{
	output_print(section->output, OUTPUT_HEADER, "%s %s%s\n", sign, label,
		     strchr(label, ' ') ? "\t" : "");
}

/* Rewrites one of the lines that git puts before the content. False if it is not one of those. */
static bool write_heading(const struct section *section, const char *line)
{
	const char *ids = after_prefix(line, "index ");
	int length = ids ? (int)strcspn(ids, " \n") : 0;

	if (ids && section->old_mode == section->new_mode)
		output_print(section->output, OUTPUT_HEADER, "index %.*s %o\n", length, ids,
			     section->new_mode);
	else if (ids)
		output_print(section->output, OUTPUT_HEADER, "index %.*s\n", length, ids);
	else if (after_prefix(line, "--- "))
		write_label(section, "---", old_label(section));
	else if (after_prefix(line, "+++ "))
		write_label(section, "+++", new_label(section));
	else if (after_prefix(line, "Binary files "))
		write_binary_notice(section);
	else
		return after_prefix(line, "new file ") || after_prefix(line, "deleted file ");
	return true;
}

static enum output_kind kind_of_line(const char *line)
{
	switch (*line) {
	case '@':
		return OUTPUT_HUNK;
	case '+':
		return OUTPUT_ADDED;
	case '-':
		return OUTPUT_REMOVED;
	default:
		return OUTPUT_PLAIN;
	}
}

static void write_section(struct diff *diff, struct comparison *comparison, const struct pair *pair)
{
	const struct difference *difference = pair->difference;
	CLEANUP(section_free)
	struct section section = {
		&diff->output,
		pair,
		pair->has_old ? format_git_mode(difference->old.mode) : 0,
		pair->has_new ? format_git_mode(difference->new.mode) : 0,
		quote_name(diff, "a/", difference->source),
		quote_name(diff, "b/", difference->change),
	};
	size_t length;
	const char *line = comparison_read(comparison, &length);

	if (line || pair->is_too_large || section.old_mode != section.new_mode ||
	    difference->kind == DIFFERENCE_RENAMED)
		write_header(diff, &section);
	if (pair->is_too_large)
		write_binary_notice(&section);
	while (line && write_heading(&section, line))
		line = comparison_read(comparison, &length);
	for (; line; line = comparison_read(comparison, &length))
		output_write(&diff->output, kind_of_line(line), line, length);
}

/* A file that became a symlink, or the reverse, is one deletion and one addition to git. */
static void add_pairs(struct comparison *comparison, const struct difference *difference)
{
	struct pair *pairs = comparison->pairs;
	bool has_old = file_state_has_content(&difference->old),
	     has_new = file_state_has_content(&difference->new);

	if (has_old && has_new && S_ISLNK(difference->old.mode) != S_ISLNK(difference->new.mode)) {
		pairs[comparison->count++] = (struct pair){ difference, .has_old = true };
		pairs[comparison->count++] = (struct pair){ difference, .has_new = true };
	} else if (has_old || has_new) {
		pairs[comparison->count++] = (struct pair){ difference, has_old, has_new };
	}
}

void format_patch(struct diff *diff)
{
	const struct differences *differences = &diff->differences;
	AUTO_FREE struct pair *pairs = xresize(NULL, differences->count + 1, 2 * sizeof(*pairs));
	struct comparison comparison = { &diff->changes, pairs,
					 .encodes_binary = diff->settings->format == DIFF_PATCH };
	const struct difference *left_out = NULL;

	FOR_EACH_OF(const struct difference, difference, differences->items, differences->count)
		add_pairs(&comparison, difference);
	for (const struct pair *pair; (pair = comparison_next(&comparison));) {
		if (pair->difference == left_out)
			continue;
		if (pair->problem || (pair->is_too_large && comparison.encodes_binary)) {
			left_out = pair->difference;
			leave_out(diff, pair);
		} else {
			write_section(diff, &comparison, pair);
		}
	}
}
