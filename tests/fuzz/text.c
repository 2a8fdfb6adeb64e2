/* The parsers of text: git's settings, the terminal's sequences, configuration, and hutch's own
 * files. */
#include "base/program.h"
#include "policy/file.h"
#include "policy/import.h"
#include "policy/limits.h"
#include "protocol/task/filter.h"
#include "supervisor/audit/describe.h"
#include "tests/fuzz/fuzz.h"
#include "workspace/git/config.h"
#include "workspace/syntax/references.h"

/* Whatever is taken for inert, git itself must not find one of these keys in. */
void fuzz_git(struct input *input)
{
	char *const ask_git[] = {
		"/usr/bin/env",
		"git",
		"config",
		"--file",
		"/dev/stdin",
		"--get-regexp",
		"^(core\\.(fsmonitor|hookspath|pager)|include\\.path|alias\\..*)$",
		NULL
	};
	struct input first = input_piece(input);
	AUTO_BUFFER struct buffer before = input_rest(&first), after = input_rest(input);
	AUTO_STRINGS struct strings values = {};
	bool inert = git_config_change_is_inert(before.data, after.data);

	assert_int_equal(inert, git_config_change_is_inert(after.data, before.data));
	git_config_values(after.data, "core", "hookspath", &values);
	git_config_values(after.data, "alias", NULL, &values);
	if (!inert || equal(before.data, after.data) ||
	    !(strcasestr(after.data, "fsmonitor") || strcasestr(after.data, "path") ||
	      strcasestr(after.data, "pager") || strcasestr(after.data, "alias")))
		return;

	AUTO_CLOSE int old = make_sealed_file("before", before.data, strlen(before.data)),
		       new = make_sealed_file("after", after.data, strlen(after.data));
	AUTO_BUFFER struct buffer had = {}, has = {};

	program_run(ask_git, environ, old, false, &had);
	if (program_run(ask_git, environ, new, false, &has) && had.size > 0)
		assert_string_equal(has.data, had.data);
	else if (!strcasestr(before.data, "["))
		assert_int_equal(has.size, 0);
}

static struct buffer filtered(const char *data, size_t size, size_t piece)
{
	struct filter filter = {};
	struct buffer out = {};

	buffer_append(&out, "", 0);
	for (size_t at = 0; at < size; at += piece)
		filter_feed(&filter, data + at, MIN(piece, size - at), &out);
	return out;
}

void fuzz_terminal(struct input *input)
{
	static const char *const barred[] = { "\033]52;", "\033]1337;", "\033P",
					      "\033_",	  "\033^",	"\033X",
					      "\033[5i",  "\033[21t",	"\xc2\x9d" };
	size_t piece = 1 + input_number(input, 1);
	AUTO_BUFFER struct buffer text = input_rest(input);
	AUTO_BUFFER struct buffer whole = filtered(text.data, text.size, SIZE_MAX / 2);
	AUTO_BUFFER struct buffer split = filtered(text.data, text.size, piece);
	AUTO_BUFFER struct buffer again = filtered(whole.data, whole.size, piece);

	assert_int_equal(split.size, whole.size);
	assert_memory_equal(split.data, whole.data, whole.size);
	assert_int_equal(again.size, whole.size);
	assert_memory_equal(again.data, whole.data, whole.size);
	FOR_EACH(sequence, barred)
		assert_null(memmem(whole.data, whole.size, *sequence, strlen(*sequence)));
}

static void check_reference(void *lines, const struct reference *reference)
{
	assert_between(reference->line, 1, *(size_t *)lines);
	assert_true(reference->kind == REFERENCE_UNKNOWN || *reference->path == '/');
}

/* Whatever a file holds, each reference has a whole path, and a line that the file has. */
void fuzz_references(struct input *input)
{
	static void (*const readers[])(const struct source *, const char *) = {
		references_in_markdown, references_in_imported, references_in_json,
		references_in_toml,	references_in_yaml,	references_in_hgrc,
		references_in_shell,
	};
	size_t reader = input_number(input, 1) % ARRAY_SIZE(readers), lines = 1;
	enum dialect dialect = (enum dialect)(input_number(input, 1) % (DIALECT_VCS + 1));
	AUTO_BUFFER struct buffer text = input_rest(input);
	AUTO_FREE char *exact = xstrdup(text.data);
	AUTO_FREE struct patterns *aliases = xalloc(sizeof(*aliases));

	for (const char *c = exact; *c; c++)
		lines += *c == '\n';
	readers[reader](
		&(struct source){ "/p/f", "/p", "/", "/h", dialect, check_reference, &lines },
		exact);
	mounts_find_aliases(exact, "/p", aliases);
	FOR_EACH_ALIAS(alias, aliases)
		assert_true(*alias.path == '/' && *alias.other == '/');
	assert_true(zone_is_protected(zone_step(ZONE_AGENT, exact, 0)));
}

static void read_policy(enum author author)
{
	AUTO_POLICY_FILES files = {};
	AUTO_POLICY policy;

	policy_init(&policy);
	policy.workspace = xstrdup("/workspace");
	policy.profile = xstrdup("a");

	AUTO_FREE char *problem = policy_files_read(&files, AGENT_FILE_NAME, author)
					  ?: policy_files_apply(&files, &policy)
					  ?: limits_enforce(&policy);
	AUTO_JSON *description = problem ? NULL : describe_policy(&policy, false);

	assert_true(problem || description);
	if (author == AUTHOR_REPOSITORY)
		assert_false(policy_has_network(&policy) || policy.reads.count ||
			     policy.secret_count || policy.environment.count ||
			     policy.protection.lifted || policy.protection.lifted_paths.size ||
			     policy.setup || policy.image || policy.agent.name ||
			     policy.publication_count);
}

static void read_preset(void)
{
	AUTO_POLICY policy;

	policy_init(&policy);
	policy.agent.name = xstrdup("a");
	setenv("KEY", "value", true);
	free(agent_read(&policy.agent, ".") ?: agent_grant(&policy) ?: agent_check_key(&policy.agent));
}

/* The first byte says what kind of file the rest is. */
void fuzz_policy(struct input *input)
{
	static const enum author authors[] = { AUTHOR_USER, AUTHOR_ADMINISTRATOR,
					       AUTHOR_REPOSITORY };
	uint64_t kind = input_number(input, 1) % (ARRAY_SIZE(authors) + 2);
	AUTO_BUFFER struct buffer text = input_rest(input), imported = {};

	assert_true(write_file(AGENT_FILE_NAME, text.data, text.size, 0644));
	if (kind < ARRAY_SIZE(authors))
		read_policy(authors[kind]);
	else if (kind == ARRAY_SIZE(authors))
		read_preset();
	else
		free(import_settings(&text, text.size % 2 ? "~/.claude" : NULL, &imported));
}
