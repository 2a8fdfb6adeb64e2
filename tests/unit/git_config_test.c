#include "base/program.h"
#include "tests/unit/support.h"
#include "workspace/git/config.h"

#define BASE "[core]\n\tbare = false\n\tpager = less\n# a comment\n[alias]\n\tlong = !a \\\n\t\tb\n"

static void what_everyday_commands_write_is_inert(void **state UNUSED)
{
	static const char *const additions[] = {
		"[remote \"origin\"]\n\turl = git@example.test:a/b.git\n\tfetch = "
		"+refs/heads/*:refs/remotes/origin/*\n",
		"[remote \"up\"]\n\turl = https://example.test:8443/a.git\n[remote "
		"\"near\"]\n\turl = ../my repo\n",
		"[branch \"fix/a#1\"]\n\tremote = .\n\tmerge = \"refs/heads/fix/a#1\"\n",
		"[submodule \"a/b\"]\n\tactive = true\n\turl = /srv/b\n\tupdate = rebase\n",
		"[User]\r\n\tName = A \\\"B\\\" \xc3\x89\r\n\n",
	};

	FOR_EACH(addition, additions) {
		AUTO_FREE char *after = xformat(BASE "%s", *addition);

		assert_true(git_config_change_is_inert(BASE, after));
		assert_true(git_config_change_is_inert(after, BASE));
	}
}

static void what_could_run_a_program_is_not(void **state UNUSED)
{
	static const char *const additions[] = {
		"[core]\nfsmonitor = x\n",
		"[core]\nhooksPath = x\n",
		"[core] sshCommand = x\n",
		"[include]\npath = x\n",
		"[includeIf \"onbranch:x\"]\npath = x\n",
		"[filter \"x\"]\nclean = x\n",
		"[core.x]\nbare = true\n",
		"[remote \"x\"]\nuploadpack = x\n",
		"[remote \"x\"]\nurl = ext::x\n",
		"[remote \"x\"]\nurl = odd://x\n",
		"[remote \"x\"]\nurl = ssh://-oProxyCommand\n",
		"[remote \"x\"]\nurl = ssh://a$b/c\n",
		"[branch \"x\"]\nremote = ext::x\n",
		"[submodule \"x\"]\nupdate = !x\n",
		"[commit]\ngpgsign = true\n",
		"[user]\nname = x\\\n[core]\n",
		"[user]\nname = \"x\n",
		"[user]\n\r[alias]\nname = !x\n",
		"[extensions]\nworktreeConfig = true\n",
		"other = !x\n",
	};

	FOR_EACH(addition, additions) {
		AUTO_FREE char *after = xformat(BASE "%s", *addition);

		assert_false(git_config_change_is_inert(BASE, after));
	}
	assert_false(git_config_change_is_inert(BASE, "[core]\n\tbare = false\n"));
}

/* What git itself reads, but for the two inert keys among the lines below. NULL if it cannot. */
static char *active_settings(const char *text)
{
	char *const argv[] = {
		"/usr/bin/env", "git", "config", "--file", "-", "--list", "-z", NULL
	};
	AUTO_CLOSE int input = make_sealed_file("config", text, strlen(text));
	AUTO_BUFFER struct buffer output = {};
	struct buffer active = {};

	if (!program_run(argv, (char *[]){ NULL }, input, false, &output))
		return NULL;
	buffer_append(&active, "", 0);
	for (const char *entry = output.data; *entry; entry += strlen(entry) + 1)
		if (!after_prefix(entry, "user.name\n") && !after_prefix(entry, "core.bare\n"))
			buffer_append(&active, entry, strlen(entry));
	return active.data;
}

static void git_agrees_on_every_random_change_that_is_accepted(void **state UNUSED)
{
	static const char *const lines[] = {
		"[user]",
		"[user]",
		"[core]",
		"[alias]",
		"[alias] x = y",
		" [user] [alias]",
		"[user \"a\"]",
		"\r[alias]",
		"name = x",
		"name = x",
		"bare = true",
		"name = x\\",
		"name = x\\\\",
		"name = \"x",
		"name = x\\\r",
		"pager = x",
		"pager = x \\",
		"# x",
		"# x \\",
		"",
		"\\",
	};
	uint64_t seed = 3;
	int compared = 0;

	for (int round = 0; round < 10000; round++) {
		AUTO_BUFFER struct buffer before = {}, after = {};

		for (int i = 0; i < 6; i++) {
			AUTO_FREE char *line =
				xformat("%s\n", lines[random_below(&seed, ARRAY_SIZE(lines))]);
			uint32_t side = random_below(&seed, 6);

			buffer_append(&before, line, side == 0 ? 0 : strlen(line));
			buffer_append(&after, line, side == 1 ? 0 : strlen(line));
		}
		if (equal(before.data, after.data) ||
		    !git_config_change_is_inert(before.data, after.data))
			continue;

		AUTO_FREE char *old = active_settings(before.data),
			       *new = active_settings(after.data);

		compared += old && new;
		if (old && new && !equal(old, new))
			fail_msg("git reads these differently:\n%s---\n%s", before.data,
				 after.data);
	}
	assert_in_range(compared, 100, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_everyday_commands_write_is_inert),
		TEST(what_could_run_a_program_is_not),
		TEST(git_agrees_on_every_random_change_that_is_accepted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
