#include "policy/file.h"
#include "policy/protect.h"
#include "policy/settings.h"
#include "policy/trusted.h"
#include "policy/units.h"
#include "tests/unit/support.h"

static char *add_text(struct policy *policy, const char *text, enum author author)
{
	AUTO_POLICY_FILES files = {};

	put_text("etc/policy.ini", text);
	return policy_files_read(&files, "etc/policy.ini", author)
		       ?: policy_files_apply(&files, policy);
}

static char *read_text(struct policy *policy, const char *text, enum author author)
{
	policy_init(policy);
	return add_text(policy, text, author);
}

static enum verdict on_name(const struct rules *rules, const char *name, uint16_t port)
{
	return rules_decide(rules, &(struct question){ name, .port = port }).verdict;
}

static void a_file_means_the_same_however_it_is_typed(void **state UNUSED)
{
	static const char *const texts[] = {
		"[network]\nallow = a.test, b.test:22\n[vm]\nmemory = 256M\n",
		"\xef\xbb\xbf[network]\r\nallow = a.test, b.test:22\r\n\r\n[vm]\r\nmemory = 256MiB",
		"[network]\rallow = a.test, b.test:22\r[vm]\rmemory = 256m\r",
		"  [ Network ]\n    Allow=A.TEST.\n\tALLOW = b.test:22,\n  [VM]\n  memory = 0.25 "
		"GB\n",
		"# a\n[network] ; b\nallow = a.test, b.test:22 # it's c\n[vm]\nmemory = 256M ; d\n",
		"[network]\nallow = \"a.test\", 'b.test:22'\n[vm]\nmemory = 1G\nmemory = "
		"\"256M\"\n",
		"[network]\nallow = \"a.test, b.test:22\"\n[vm]\nmemory = 262144K\n",
		"[network]\nallow\xc2\xa0= a.test,\xc2\xa0\tb.test:22\n[vm]\nmemory = 256M\n",
	};

	FOR_EACH(text, texts) {
		AUTO_POLICY policy;

		assert_null(read_text(&policy, *text, AUTHOR_USER));
		assert_int_equal(policy.rules.count, 2);
		assert_int_equal(on_name(&policy.rules, "a.test", 443), VERDICT_SPELLED);
		assert_int_equal(on_name(&policy.rules, "b.test", 22), VERDICT_SPELLED);
		assert_int_equal(policy.memory, 256 * MIB);
	}
}

static void a_long_line_is_read_whole_or_refused(void **state UNUSED)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_POLICY policy;
	AUTO_POLICY longer;

	buffer_append(&text, "[network]\ndeny = ", 17);
	for (int i = 0; i < 5000; i++)
		buffer_append(&text, "a.test, ", 8);
	assert_null(read_text(&policy, text.data, AUTHOR_USER));
	assert_int_equal(policy.rules.count, 5000);
	for (int i = 0; i < 4000; i++)
		buffer_append(&text, "a.test, ", 8);

	AUTO_FREE char *problem = read_text(&longer, text.data, AUTHOR_USER);

	assert_contains(problem, ":2: the line is longer than 64 KiB");
}

static void a_mistake_is_named_with_its_line(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "allow = a.test", ":1: 'allow' belongs under [network]" },
		{ "[network]\nmemory = 1G", ":2: 'memory' belongs under [vm]" },
		{ "[network]\n\ndney = a.test", ":3: unknown key 'dney'; did you mean 'deny'?" },
		{ "[networks]", ":1: unknown section [networks]" },
		{ "[network] deny = a.test", ":1: write a section as [name]" },
		{ "[network]\ndeny = a.test,\n  b.test:22", ":3: 'b.test:22' is not KEY = VALUE" },
		{ "[network]\ndeny =", ":2: deny is empty" },
		{ "[network]\ndeny = a.test;b.test", ":2: deny 'a.test;b.test'" },
		{ "[vm]\nworkspace = /", "--workspace is only a flag" },
		{ "[task]\nquiet = maybe", "yes or no" },
		{ "[workspace]\nhide = .env *.pem", "commas between patterns" },
		{ "[workspace]\nhide = \xe2\x80\x9c.env\xe2\x80\x9d", "quote" },
		{ "[workspace]\nhide = *.{pem,key}", "{a,b}" },
		{ "[network]\nallow = GET,POST a.test/x", "GET|POST" },
		{ "[network]\nallow = @pip", "the presets are" },
		{ "[limits]\nforbid = ask", ":2: 'forbid' belongs in the administrator's policy" },
		{ "[secret]\n", ":1: write [secret NAME]" },
		{ "[secret A-B]\nhosts = a.test",
		  ":2: [secret A-B]: a secret is named like a variable" },
		{ "[secret A]\nhost = a.test", ":2: unknown key 'host'; did you mean 'hosts'?" },
		{ "[secret A]\nfile = a\ncommand = b", ":3: command 'b': a secret has one source" },
		{ "[secret A]\nheader = Authorization: Bearer", "the header's name alone" },
		{ "[profile unused]\nalow = a.test", ":2: unknown key 'alow'" },
		{ "[project /unused]\nmemory = 4", ":2: memory '4'" },
		{ "[project src/shop]", ":1: write [project PATH]" },
		{ "[project ~/src/*]", "no wildcard" },
	};

	FOR_EACH(pair, cases) {
		AUTO_POLICY policy;
		AUTO_FREE char *problem = read_text(&policy, (*pair)[0], AUTHOR_USER);

		assert_contains(problem, (*pair)[1]);
	}
}

static void the_administrators_file_cannot_grant(void **state UNUSED)
{
	AUTO_POLICY policy;
	AUTO_FREE char *problem = read_text(&policy, "[network]\ndeny = a.test\nallow = b.test",
					    AUTHOR_ADMINISTRATOR);

	assert_contains(problem, ":3: 'allow' belongs in a user's policy");
}

static void a_profile_beats_a_project_and_that_the_rest_wherever_they_stand(void **state)
{
	AUTO_POLICY policy;

	policy_init(&policy);
	policy.workspace = xformat("%s/src/my shop/web", (char *)*state);
	policy.profile = xstrdup("big");
	assert_null(
		add_text(&policy,
			 "[Profile \"Big\"]\ncpus = 3\n[profile other]\nallow = profile.test\n"
			 "[project ~/src/my shop/]\ncpus = 2\ndisk = 2G\nallow = own.test\n"
			 "[project ~/src/my]\nallow = project.test\n[vm]\ncpus = 1\ndisk = 1G\n",
			 AUTHOR_USER));
	assert_int_equal(policy.cpus, 3);
	assert_int_equal(policy.disk, 2 * GIB);
	assert_int_equal(policy.rules.count, 1);
	assert_int_equal(on_name(&policy.rules, "own.test", 443), VERDICT_SPELLED);
}

/* Every key there is, so that one which is added later is covered too. */
static void a_repository_can_set_only_what_tightens(void **state UNUSED)
{
	static const char tightening[] =
		" deny deny-read protect hide read-only no-outer-git "
		"max-write max-send no-agent-flags no-transcripts no-snapshot ";
	const struct setting *const tables[] = { settings, secret_settings };

	FOR_EACH(table, tables)
		for (const struct setting *setting = *table; setting->name; setting++) {
			AUTO_FREE char *word = xformat(" %s ", setting->name);
			AUTO_FREE char *text =
				xformat("[%s%s]\n%s = %s\n", setting->section ?: "task",
					*table == settings ? "" : " A", setting->name,
					equal(setting->value ?: "", "SIZE") ? "1G" : "yes");
			AUTO_POLICY policy;
			AUTO_FREE char *problem = read_text(&policy, text, AUTHOR_REPOSITORY);

			assert_int_equal(policy.entry_count, strstr(tightening, word) != NULL);
			assert_int_equal(policy.entry_count + policy.notices.count + !!problem, 1);
			assert_int_equal(policy.secret_count, 0);
		}
}

static void what_the_administrator_has_fixed_stays(void **state UNUSED)
{
	static const char *const changes[] = { "[workspace]\nread-only = no",
					       "[network]\nproxy = none",
					       "[network]\nresolver = 192.0.2.2" };

	FOR_EACH(change, changes) {
		AUTO_POLICY policy;

		assert_null(read_text(
			&policy,
			"[workspace]\nread-only = yes\n[network]\nproxy = proxy.test:3128\n"
			"resolver = 192.0.2.1",
			AUTHOR_ADMINISTRATOR));

		AUTO_FREE char *problem = add_text(&policy, *change, AUTHOR_USER);

		assert_contains(problem, "is set by the administrator at etc/policy.ini:");
	}
}

static void paths_and_values_in_a_file_are_taken_as_meant(void **state)
{
	AUTO_FREE char *in_home = xformat("%s/a.pem", (char *)*state);
	AUTO_POLICY policy;

	assert_null(read_text(&policy,
			      "[network]\nca-file = ~/a.pem\nca-file = b.pem\n"
			      "[task]\nenv = \"A=x, y # z\"\nenv = B=c#d",
			      AUTHOR_USER));
	assert_string_equal(policy.ca_files.items[0], in_home);
	assert_string_equal(policy.ca_files.items[1], "etc/b.pem");
	assert_string_equal(policy.environment.items[0], "A=x, y # z");
	assert_string_equal(policy.environment.items[1], "B=c#d");
}

static void sizes_and_durations_are_exact_or_refused(void **state UNUSED)
{
	static const char *const bad_sizes[] = { "",	  "4",	 "G",	 "-1G",	   "1e3M",
						 "0x10M", "4GG", "1,5G", "1.2.3G", "99999999T" };
	static const char *const bad_durations[] = { "", "1h30", "5x", "-1", "1 2", "inf" };
	uint64_t value;

	FOR_EACH(text, bad_sizes)
		assert_false(units_parse_size(*text, &value));
	FOR_EACH(text, bad_durations)
		assert_false(units_parse_duration(*text, &value));
	assert_true(units_parse_duration("1h30m", &value) && value == 5400000);
	assert_true(units_parse_duration("90", &value) && value == 90000);
	assert_true(units_parse_duration("1w", &value) && value == 604800000);
	assert_true(units_parse_size("1.5 gib", &value) && value == 1536 * MIB);
}

static void agent_configuration_is_known_in_any_spelling(void **state UNUSED)
{
	static const char *const protected[] = {
		"/p/CLAUDE.md",
		"/p/a/b/claude.MD",
		"/p/.claude/a/b",
		"/p/.GitHub/Hooks/x",
		"/p/AGENTS.md. ",
		"/p/.\xe2\x84\xaairo",
		"/p/AGENT\xc5\xbf.md",
		"/p/.cla\xe2\x80\x8cude",
		"/p/.claude/worktrees",
		"/p/.claude/worktrees/w/.claude",
		"/p/CLAUDE.md........................................",
	};
	static const char *const ordinary[] = {
		"/p/CLAUDE.md.bak", "/p/hooks", "/p/.github/workflows/hooks",
		"/p/.github",	    "/p/\xff",	"/p/.claude/worktrees/w/src",
	};

	FOR_EACH(path, protected)
		assert_true(zone_is_protected(zone_of_workspace(*path, 0)));
	FOR_EACH(path, ordinary)
		assert_false(zone_is_protected(zone_of_workspace(*path, 0)));
}

static void a_path_through_the_workspace_is_exposed(void **state)
{
	AUTO_FREE char *workspace = xformat("%s/work", (char *)*state);
	const struct strings writable = { &workspace, 1 };

	put_text("work/.hutch.ini", "");
	put_text("work/folder/file", "");
	put_text("workshop/file", "");
	assert_int_equal(symlink("work/folder", "into"), 0);
	assert_int_equal(symlink("../workshop", "work/out"), 0);
	assert_int_equal(symlink("folder/file", "work/CLAUDE.md"), 0);
	assert_int_equal(symlink(workspace, "alias"), 0);
	assert_int_equal(symlink("loop", "loop"), 0);

	assert_false(path_is_exposed(&writable, "workshop/file"));
	assert_false(path_is_exposed(&writable, "work/../workshop/file"));
	assert_false(path_is_exposed(&writable, "alias/.hutch.ini"));
	assert_true(path_is_exposed(&writable, "alias/missing"));
	assert_true(path_is_exposed(&writable, "into/file"));
	assert_true(path_is_exposed(&writable, "work/out/file"));
	assert_true(path_is_exposed(&writable, "work/folder/../.hutch.ini"));
	assert_true(path_is_exposed(&writable, "work/CLAUDE.md"));
	assert_true(path_is_exposed(&writable, "loop"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_file_means_the_same_however_it_is_typed),
		TEST_IN_FOLDER(a_long_line_is_read_whole_or_refused),
		TEST_IN_FOLDER(a_mistake_is_named_with_its_line),
		TEST_IN_FOLDER(the_administrators_file_cannot_grant),
		TEST_IN_FOLDER(a_profile_beats_a_project_and_that_the_rest_wherever_they_stand),
		TEST_IN_FOLDER(a_repository_can_set_only_what_tightens),
		TEST_IN_FOLDER(what_the_administrator_has_fixed_stays),
		TEST_IN_FOLDER(paths_and_values_in_a_file_are_taken_as_meant),
		TEST(sizes_and_durations_are_exact_or_refused),
		TEST(agent_configuration_is_known_in_any_spelling),
		TEST_IN_FOLDER(a_path_through_the_workspace_is_exposed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
