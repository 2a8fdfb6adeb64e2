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
		"[branch \"fix/CLAUDE.md\"]\n\tmerge = refs/heads/fix/CLAUDE.md\n",
		"[submodule \"a/b\"]\n\tactive = true\n\turl = /srv/b\n\tupdate = rebase\n",
		"[branch \"a=b.c\"]\n\tdescription = a=b\\nc\n",
		"[lfs]\n\trepositoryformatversion = 0\n",
		"[lfs \"https://example.test/a.git/info/lfs\"]\n\taccess = basic\n\tlocksverify = "
		"false\n",
		"[remote \"origin\"]\n\tgh-resolved = acme/shop\n",
		"[extensions]\n\trelativeWorktrees = true\n",
		"[User]\r\n\tName = A \\\"B\\\" \xc3\x89\r\n\n",
	};

	FOR_EACH(addition, additions) {
		AUTO_FREE char *after = xformat(BASE "%s", *addition);

		assert_true(git_config_change_is_inert(BASE, after));
		assert_true(git_config_change_is_inert(after, BASE));
	}
}

static bool may_add_url(const char *url)
{
	AUTO_FREE char *after = xformat(BASE "[remote \"x\"]\n\turl = %s\n", url);

	return git_config_change_is_inert(BASE, after);
}

static void a_url_may_have_escapes_a_query_or_an_ipv6_address(void **state UNUSED)
{
	static const char *const urls[] = {
		"https://example.test/My%20Project/_git/a%20(b)",
		"https://me%40work.test:p%24%23@example.test/a.git?ref=b&c=d",
		"https://example.test/gr%C3%BC%C3%9Fe/\xc3\xa9",
		"http://[::1]:8080/a.git",
		"ssh://git@[2001:db8::1]:22/~me/My%20Project",
		"git://[::ffff:192.0.2.1]/a",
		"git@[2001:db8::1]:a/b.git",
		"[::1]:a",
		"git@example.test:v3/My%20Project/a",
		"file:///srv/my%20repo",
		"/srv/100% sure?",
		"./a:b",
	};

	FOR_EACH(url, urls)
		if (!may_add_url(*url))
			fail_msg("refused %s", *url);
}

static void a_url_names_no_program_option_or_second_line(void **state UNUSED)
{
	static const char *const urls[] = {
		"ext::sh -c x",
		"fd::3",
		"::x",
		"https::http://example.test/",
		"HTTPS://example.test/",
		"-uX",
		"-oX:a",
		"a@-oX:b",
		"-a@b:c",
		"[-oX]:a",
		"a:-b",
		"a b:c",
		"ssh://%2doX/a",
		"ssh://%2doX@a/b",
		"ssh://a%60b%60/c",
		"ssh://a?b c/d",
		"ssh://[-oX]/a",
		"ssh://[::1%25$x]/a",
		"ssh://a:-1/b",
		"ssh://a/b@[-oX]/c",
		"ssh://a/b%40%5b-oX%5d/c",
		"git://a/b%00host=c",
		"https://a/%0ahost=b",
		"https://a/b?%0Dhost=c",
		"https://a?%0ahost=b",
		"https://a?@b/",
		"https://u%0ahost=b@a/",
		"https://u%1b@a/",
		"https://a%0a/",
		"https:///a",
		"https://a/\\nb",
		"\"ext::x\"",
		"../%0a",
		"",
	};

	FOR_EACH(url, urls)
		if (may_add_url(*url))
			fail_msg("allowed %s", *url);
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
		"[lfs]\nstandalonetransferagent = x\n",
		"[lfs \"extension.x\"]\nclean = x\n",
		"[lfs \"extension.x.clean=./x #\"]\naccess = basic\n",
		"[lfs \"customTransfer.x.path\"]\naccess = x\n",
		"[branch \"lfs.customtransfer.x.path\"]\ndescription = ./x\n",
		"[remote \"x.lfsurl=y\"]\nprune = true\n",
		"[user]\nname = a\\nlfs.extension.x.clean=./x\n",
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
	assert_between(compared, 100, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_everyday_commands_write_is_inert),
		TEST(a_url_may_have_escapes_a_query_or_an_ipv6_address),
		TEST(a_url_names_no_program_option_or_second_line),
		TEST(what_could_run_a_program_is_not),
		TEST(git_agrees_on_every_random_change_that_is_accepted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
