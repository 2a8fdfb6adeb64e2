/* The forms that count lines: --stat and --json. */
#include "workspace/diff/formats.h"

enum {
	JSON_FORMAT_VERSION = 1,
	NAME_WIDTH_LIMIT = 60,
};

struct entry {
	const struct difference *difference;
	size_t added, removed; /* lines */
	bool is_binary;
};

/* `comparison->pairs` is to be freed. */
static struct comparison compare_all(struct diff *diff)
{
	const struct differences *differences = &diff->differences;
	struct pair *pairs = xresize(NULL, differences->count + 1, sizeof(*pairs));

	for (size_t i = 0; i < differences->count; i++) {
		const struct difference *difference = &differences->items[i];

		pairs[i] = (struct pair){ difference, file_state_has_content(&difference->old),
					  file_state_has_content(&difference->new) };
	}
	return (struct comparison){ &diff->changes, pairs, differences->count };
}

static bool next_entry(struct diff *diff, struct comparison *comparison, struct entry *entry)
{
	const struct pair *pair = comparison_next(comparison);
	bool is_in_hunks = false;
	size_t length;

	if (!pair)
		return false;
	if (pair->problem)
		output_print(&diff->output, OUTPUT_NOTE, "cannot count the lines of %s: %s",
			     change_name(pair->difference->change), pair->problem);
	*entry = (struct entry){ pair->difference, .is_binary = pair->is_too_large };
	for (const char *line; (line = comparison_read(comparison, &length));) {
		is_in_hunks |= *line == '@';
		entry->added += is_in_hunks && *line == '+';
		entry->removed += is_in_hunks && *line == '-';
		entry->is_binary |= after_prefix(line, "Binary files ") != NULL;
	}
	return true;
}

static const char *name_type(mode_t mode)
{
	return S_ISREG(mode)   ? "file"
	       : S_ISLNK(mode) ? "symlink"
	       : S_ISDIR(mode) ? "folder"
			       : "special";
}

static char *name_entry(const struct difference *difference)
{
	AUTO_FREE char *from = output_quote("", change_name(difference->source)),
		       *to = output_quote("", change_name(difference->change));

	return difference->kind == DIFFERENCE_RENAMED ? xformat("%s -> %s", from, to) : xstrdup(to);
}

static void write_remarks(struct output *output, const struct entry *entry)
{
	const struct file_state *old = &entry->difference->old, *new = &entry->difference->new;
	const mode_t mode = new->mode ?: old->mode;

	if (entry->added > 0)
		output_print(output, OUTPUT_ADDED, " +%zu", entry->added);
	if (entry->removed > 0)
		output_print(output, OUTPUT_REMOVED, " -%zu", entry->removed);
	if (entry->is_binary)
		output_print(output, OUTPUT_PLAIN, " binary, %llu -> %llu bytes",
			     (unsigned long long)old->size, (unsigned long long)new->size);
	if (old->mode && (old->mode & S_IFMT) != (mode & S_IFMT))
		output_print(output, OUTPUT_PLAIN, " %s -> %s", name_type(old->mode),
			     name_type(mode));
	else if (old->mode && old->mode != mode)
		output_print(output, OUTPUT_PLAIN, " mode %o -> %o", old->mode & ALLPERMS,
			     mode & ALLPERMS);
	else if (!S_ISREG(mode))
		output_print(output, OUTPUT_PLAIN, " %s", name_type(mode));
	else if (!entry->added && !entry->removed && !entry->is_binary)
		output_print(output, OUTPUT_PLAIN, " 0");
}

void format_stat(struct diff *diff)
{
	const struct differences *differences = &diff->differences;
	struct comparison comparison = compare_all(diff);
	AUTO_FREE char *totals = differences_describe(&differences->counts);
	size_t width = 0;

	FOR_EACH_OF(const struct difference, difference, differences->items, differences->count) {
		AUTO_FREE char *name = name_entry(difference);

		if (strlen(name) <= NAME_WIDTH_LIMIT)
			width = MAX(width, strlen(name));
	}
	for (struct entry entry; next_entry(diff, &comparison, &entry);) {
		AUTO_FREE char *name = name_entry(entry.difference);

		output_print(&diff->output, OUTPUT_PLAIN, "%-7s  %-*s ",
			     difference_names[entry.difference->kind], (int)width, name);
		write_remarks(&diff->output, &entry);
		output_print(&diff->output, OUTPUT_PLAIN, "\n");
	}
	if (*totals)
		output_print(&diff->output, OUTPUT_HEADER, "%s\n", totals);
	free(comparison.pairs);
}

static json_t *state_to_json(const struct file_state *state)
{
	if (!state->mode)
		return json_null();
	return json_pack("{ss so sI}", "type", name_type(state->mode), "mode",
			 json_sprintf("%03o", state->mode & ALLPERMS), "size",
			 (json_int_t)state->size);
}

static json_t *entry_to_json(const struct entry *entry)
{
	const struct difference *difference = entry->difference;
	bool is_renamed = difference->kind == DIFFERENCE_RENAMED;

	return json_pack("{so ss so* so so sb sI sI sb}", "path",
			 json_escaped(change_name(difference->change)), "change",
			 difference_names[difference->kind], "from",
			 is_renamed ? json_escaped(change_name(difference->source)) : NULL, "old",
			 state_to_json(&difference->old), "new", state_to_json(&difference->new),
			 "binary", entry->is_binary, "lines_added", (json_int_t)entry->added,
			 "lines_removed", (json_int_t)entry->removed, "changed_since",
			 difference->is_later);
}

/* Takes the value over. */
static void write_value(struct output *output, const char *before, json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	output_print(output, OUTPUT_PLAIN, "%s%s", before, text);
	json_decref(value);
}

/* It is written as it goes, with a line for each file and ref. */
void format_json(struct diff *diff)
{
	const struct differ_settings *settings = diff->settings;
	struct comparison comparison = compare_all(diff);
	struct output *output = &diff->output;
	json_t *points = json_array();
	size_t count = 0;

	for (size_t i = 0; i < settings->set.count; i++)
		json_array_append_new(points, json_escaped(settings->set.names[i]));
	write_value(output, "{\n  \"version\": ", json_integer(JSON_FORMAT_VERSION));
	write_value(output,
		    ",\n  \"workspace\": ", json_escaped(sharing_workspace(&settings->sharing)));
	write_value(output, ",\n  \"points\": ", points);
	output_print(output, OUTPUT_PLAIN, ",\n  \"files\": [");
	for (struct entry entry; next_entry(diff, &comparison, &entry);)
		write_value(output, count++ ? ",\n    " : "\n    ", entry_to_json(&entry));
	write_value(output, "\n  ],\n  \"in_packages\": ",
		    json_integer((json_int_t)diff->differences.counts.in_packages));
	output_print(output, OUTPUT_PLAIN, ",\n  \"refs\": [");
	for (size_t i = 0; i < diff->refs.count; i++)
		write_value(output, i ? ",\n    " : "\n    ",
			    ref_change_to_json(&diff->refs.items[i]));
	write_value(output, "\n  ],\n  \"more_refs\": ",
		    json_boolean(diff->refs.more_losses + diff->refs.more_others > 0));
	output_print(output, OUTPUT_PLAIN, "\n}\n");
	free(comparison.pairs);
}
