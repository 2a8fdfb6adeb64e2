/* Which names are protected, through the file server. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "tests/unit/client.h"

static void put(const char *path, const char *text)
{
	AUTO_FREE char *whole = xformat("workspace/%s", path);

	put_text(whole, text);
}

/* Makes the folders on the way, and then creates or overwrites the file. */
static int write_path(struct client *client, const char *path, const char *text)
{
	AUTO_FREE char *folder = xstrdup(path);
	int error = 0;

	for (char *slash = folder; !error && (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		error = client_find(client, folder) ? 0 : client_mkdir(client, folder);
	}
	if (!error && !client_find(client, path))
		error = client_create(client, path, 0644);

	uint64_t node = client_find(client, path);

	return error ?: client_open_node(client, node, O_WRONLY) ?: client_write(client, node, 0, text);
}

static void assert_paths(struct client *client, const char *paths, int expected)
{
	AUTO_STRINGS struct strings list = {};

	strings_add_split(&list, paths, ",");
	for (size_t i = 0; i < list.count; i++)
		if (write_path(client, list.items[i], "x") != expected)
			fail_msg("%s is %s", list.items[i], expected ? "writable" : "not writable");
}

static void what_the_host_runs_is_protected_until_it_is_lifted(void **state UNUSED)
{
	static const char *const paths[LIFT_COUNT] = {
		[LIFT_GIT_HOOKS] = ".git/hooks/pre-commit, a/.git/modules/b/c/hooks/x",
		[LIFT_CONFIG_WORKTREE] = ".git/config.worktree, .git/worktrees/a/config.worktree",
		[LIFT_ENVRC] = "a/.envrc",
		[LIFT_IDEA] = ".idea/workspace.xml",
		[LIFT_HUSKY] = ".husky/pre-push",
		[LIFT_LEFTHOOK] = "lefthook.yml, .config/lefthook-local.toml, .lefthook/a",
		[LIFT_PRE_COMMIT] = ".pre-commit-config.yaml, prek.toml",
		[LIFT_VSCODE_TASKS] = ".vscode/tasks.json",
		[LIFT_VSCODE_SETTINGS] = "a/.VSCode/settings.json",
		[LIFT_VSCODE_LAUNCH] = ".vscode/launch.json",
		[LIFT_VSCODE_MCP] = ".vscode/mcp.json",
		[LIFT_DEVCONTAINER] = ".devcontainer/Dockerfile, .devcontainer.json",
		[LIFT_CODE_WORKSPACE] = "a.code-workspace, a/.b.code-workspace",
		[LIFT_ZED] = ".zed/tasks.json, .zed/settings.json",
		[LIFT_MISE] = "mise.toml, mise.local.toml, .mise.dev.local.toml, .mise/tasks/a, "
			      "mise/config.toml,"
			      "mise/config.dev.toml, .config/mise.toml, .config/mise/conf.d/a.toml",
		[LIFT_JJ] = ".jj/repo/config.toml, .jj/repo/config-id, .jj/workspace-config.toml, "
			    "a/.jj/repo",
		[LIFT_HG] = ".hg/hgrc, .hg/sharedpath",
		[LIFT_SAPLING] = ".sl/config",
	};

	for (enum lift lifted = LIFT_NEVER; lifted < LIFT_COUNT; lifted++) {
		AUTO_CLIENT client = { .sharing.protection.lifted = 1U << lifted };

		client_open(&client, 1000, 100);
		for (enum lift lift = LIFT_NEVER + 1; lift < LIFT_COUNT; lift++)
			assert_paths(&client, paths[lift], lift == lifted ? 0 : -EPERM);
		assert_paths(&client, "CLAUDE.md, .idea/AGENTS.md, .github/prompts/a", -EPERM);
		assert_paths(&client,
			     ".git/hooks/a.sample, .git/refs/heads/hooks/config, "
			     ".vscode/extensions.json,"
			     "mise/main.rs, mise/src/config.toml, bin/mise, .jj/repo/store/a, "
			     ".hg/store/a,"
			     "lefthook.js, src/hooks/config, node_modules/commondir/index.js",
			     0);
	}
}

static void every_agents_configuration_is_protected_and_sources_are_not(void **state UNUSED)
{
	AUTO_CLIENT client = { .sharing.protection.lifted = UINT32_MAX };

	client_open(&client, 1000, 100);
	assert_paths(
		&client,
		".github/lsp.json, .github/chatmodes/a, crush.json, .crush.json, .crushrc, "
		"CRUSH.md,"
		".rules, AGENT.md, .windsurf/hooks.json, .devin/a, .devinignore, .cline/a, "
		".roo/mcp.json,"
		".roomodes, .roorules, .roorules-code, .kilo/a, .kilocode/a, kilo.jsonc, "
		".kilocodeignore,"
		".amp/plugins/a, .pi/extensions/a.ts, .qwen/a, QWEN.md, QWEN.local.md, .qwenignore,"
		".factory/a, .augment/a, .augment-guidelines, .augmentignore, .junie/a, "
		".ai/mcp.json,"
		".ai/mcp/mcp.json, .agent/a, .antigravity/a, .goosehints, .warp/a, "
		".warpindexingignore,"
		".grok/a, .kimi-code/a, .rovodev/a, .deepagents/a, .hermes.md, a/.claude.json,"
		".aider.conf.yml, .continue/a, .amazonq/a, .trae/a, WARP.md, .hutch-tmp-1",
		-EPERM);
	assert_paths(
		&client,
		"agent/a.c, agents/a.c, rules.md, docs/agent.md, docs/qwen.md, docs/warp.md, "
		"foo.rules,"
		".ai/notes.md, ai/mcp.json, factory/a.py, kilo.c, crush.go, .aider.chat.history.md",
		0);
}

static void a_short_name_is_protected_like_the_long_one(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	client_open(&client, 1000, 100);
	assert_paths(
		&client,
		"CLAUDE~1/settings.json, GIT~1/hooks/pre-commit, git~2/CONFIG~1.WOR, MCP~1.JSO,"
		"AGENTS~1.MD, GITHUB~1/HOOKS/a, .vscode/TASKS~1.JSO, ENVRC~1, PRE-CO~1.YAM",
		-EPERM);
	assert_paths(&client, "README~1.MD, CLAUDE~1.TXT, GIT~1x/hooks/a, notes~1, CLAUDE.md~1", 0);
}

static void a_branch_may_be_named_like_configuration_but_hold_none(void **state UNUSED)
{
	static const char id[] = "0123456789abcdef0123456789abcdef01234567\n";
	AUTO_CLIENT client = {};

	client_open(&client, 1000, 100);
	assert_int_equal(write_path(&client, ".git/refs/heads/fix/CLAUDE.md.lock", id), 0);
	assert_int_equal(client_rename(&client, ".git/refs/heads/fix/CLAUDE.md.lock",
				       ".git/refs/heads/fix/CLAUDE.md", 0),
			 0);
	assert_int_equal(write_path(&client, ".git/refs/tags/mise.toml", id), 0);
	assert_int_equal(write_path(&client, ".git/modules/a/refs/heads/AGENTS.md", id), 0);
	assert_paths(
		&client,
		".git/logs/refs/heads/fix/CLAUDE.md, .git/worktrees/CLAUDE.md/HEAD,"
		".git/logs/refs/remotes/origin/AGENTS.md/a, .git/logs/refs/heads/config.worktree",
		0);
	assert_paths(&client,
		     ".git/refs/heads/fix/CLAUDE.md, .git/refs/heads/AGENTS.md, .git/CLAUDE.md,"
		     ".git/refs/CLAUDE.md, .git/logs/CLAUDE.md, .git/worktrees/AGENTS.md,"
		     ".git/worktrees/a/CLAUDE.md, .git/refs/heads/.claude/a, .git/info/CLAUDE.md",
		     -EPERM);
	assert_file_holds("workspace/.git/refs/heads/fix/CLAUDE.md", id);
	assert_int_equal(client_rename(&client, ".git/refs/heads/fix", "fix", 0), -EXDEV);
	assert_int_equal(client_rename(&client, ".git/logs/refs/heads/fix", ".git/refs/heads/b", 0),
			 -EXDEV);
	assert_int_equal(client_unlink(&client, ".git/refs/heads/fix/CLAUDE.md"), 0);
}

static void what_configuration_points_to_is_protected(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	put("pkg/CLAUDE.md", "See @docs/a.md, (@../top.md) and @later.md.\n`@code` mail@host @src "
			     "@~/workspace/home.md\n");
	put("pkg/docs/a.md", "@my\\ notes.md @../CLAUDE.md");
	put("pkg/src/main.c", "");
	put(".claude/settings.json",
	    "{ // why\n\"permissions\": {\"allow\": [\"Edit(pkg/src/main.c)\"]}, \"hooks\": "
	    "{\"Stop\": [{\"command\":"
	    "\"sh -c 'cd x && ./bin/a' >>log/out.sh; \\\"${CLAUDE_PROJECT_DIR}/my tools/b\\\" "
	    "$(git rev-parse --show-toplevel)/c.py\"},]}}");
	put("my tools/b", "");
	put(".mcp.json", "{\"s\": {\"command\": \"node\", \"args\": [\"server.js\", \"pkg\", "
			 "\"@scope/name\"]}}");
	put(".codex/config.toml", "[mcp_servers.a]\ncommand = \"python\"\nargs = [\n  "
				  "'mcp/serve.py',\n]\nmodel = \"a/b.js\"\n");
	put("shared/skills/one/SKILL.md", "@../../../skill.md");
	put("ci/workflows/a.yml", "");
	put(".git/config",
	    "[core]\n\thooksPath = githooks\n[include]\n\tpath = ../team.gitconfig\n");
	put("team.gitconfig", "[filter \"x\"]\n\tclean = \"./clean.sh %f\"\n");
	assert_int_equal(symlink("../via/skills", "workspace/.claude/skills"), 0);
	assert_int_equal(symlink("shared", "workspace/via"), 0);
	assert_int_equal(symlink("ci", "workspace/.github"), 0);
	client_open(&client, 1000, 100);

	assert_paths(&client,
		     "pkg/docs/a.md, top.md, pkg/later.md, pkg/docs/my notes.md, home.md, x/bin/a, "
		     "my tools/b, c.py,"
		     "server.js, mcp/serve.py, shared/skills/new, skill.md, ci/hooks/a, "
		     "githooks/a, team.gitconfig, clean.sh",
		     -EPERM);
	assert_paths(&client,
		     "pkg/code, pkg/host, pkg/src/main.c, log/out.sh, a/b.js, shared/other, "
		     "ci/workflows/a.yml, bin/other",
		     0);
	assert_int_equal(client_unlink(&client, "via"), -EPERM);
	assert_int_equal(client_unlink(&client, ".github"), -EPERM);
	assert_int_equal(client_rename(&client, "pkg/docs", "pkg/old", 0), -EPERM);
	assert_int_equal(client_rmdir(&client, "mcp"), 0);
	assert_int_equal(client_symlink(&client, "log", "mcp"), -EPERM);
	assert_paths(&client, "built/serve.py", 0);
	assert_int_equal(client_rename(&client, "built", "mcp", 0), -EPERM);
}

static void patterns_read_like_gitignore(void **state UNUSED)
{
	static const char *const patterns[] = { "*.lock", "./top", "docs/**", "src/**/gen/*.c",
						"vendor/" };
	AUTO_CLIENT client = {};

	FOR_EACH(pattern, patterns)
		assert_null(glob_add(&client.sharing.protection.protect, *pattern));
	assert_non_null(glob_add(&client.sharing.protection.protect, "../x"));
	client_open(&client, 1000, 100);
	assert_paths(&client, "a/b.LOCK, top, docs/a/b, src/gen/a.c, src/a/gen/gen/b.c, a/vendor/b",
		     -EPERM);
	assert_paths(&client,
		     "a/top, a/docs/b, src/gen/a.h, src/gen/deep/a.c, .git/index.lock, "
		     "node_modules/a/yarn.lock",
		     0);
	assert_int_equal(client_symlink(&client, "../a", "src/elsewhere"), 0);
	assert_int_equal(client_symlink(&client, "../a", "src/a/gen/gen/gen"), -EPERM);
}

static void a_folder_becomes_a_bare_repository_only_if_it_is_harmless(void **state UNUSED)
{
	static const char *const planted[] = { "config", "hooks/update", "config.worktree" };
	AUTO_CLIENT client = {};

	client_open(&client, 1000, 100);
	FOR_EACH(name, planted) {
		AUTO_FREE char *path = xformat("bare/%s", *name);

		assert_paths(&client, "bare/objects/a, bare/refs/a", 0);
		assert_int_equal(write_path(&client, path, "[core]\npager = x\n"), 0);
		assert_int_equal(client_create(&client, "bare/HEAD", 0644), -EPERM);
		assert_int_equal(client_unlink(&client, path), 0);
		assert_int_equal(client_symlink(&client, "refs/heads/a", "bare/HEAD"), 0);
		assert_int_equal(write_path(&client, path, "[core]\npager = x\n"), -EPERM);
		assert_int_equal(client_unlink(&client, "bare/HEAD"), 0);
	}

	/* HEAD and an empty commondir already look like a repository, which must excuse nothing. */
	assert_int_equal(write_path(&client, "half/config", "[core]\npager = x\n"), 0);
	assert_paths(&client, "half/HEAD, half/refs/a", 0);
	assert_int_equal(client_create(&client, "half/commondir", 0644), 0);
	assert_int_equal(client_mkdir(&client, "half/objects"), -EPERM);

	assert_paths(&client, "alias", 0);
	assert_int_equal(client_setattr(&client, client_find(&client, "alias"),
					(struct fuse_setattr_in){ .valid = FATTR_SIZE }),
			 0);
	assert_int_equal(client_unlink(&client, "bare/config"), 0);
	assert_int_equal(client_link(&client, "alias", "bare/config"), 0);
	assert_int_equal(client_create(&client, "bare/HEAD", 0644), 0);
	write_path(&client, "alias", "[core]\npager = x\n");
	assert_file_holds("workspace/bare/config", "");
}

static void vetted_bytes_go_to_an_inode_that_the_guest_does_not_hold(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	put(".git/config", "");
	client_open(&client, 1000, 100);
	assert_int_equal(write_path(&client, ".git/config.lock", "[user]\nname = a\n"), 0);

	uint64_t held = client_find(&client, ".git/config.lock");

	assert_int_equal(client_rename(&client, ".git/config.lock", ".git/config", 0), 0);
	client_write(&client, held, 0, "[core]\npager= a\n");
	assert_file_holds("workspace/.git/config", "[user]\nname = a\n");
	assert_false(exists("workspace/.git/config.lock"));
	assert_int_equal(client_link(&client, ".git/config", "alias"), -EPERM);
}

static void a_pointer_leads_only_to_a_guarded_folder(void **state UNUSED)
{
	static const char *const refused[] = {
		"gitdir: ../plain",
		"gitdir: /elsewhere/.git/modules/a",
		"gitdir: ../../.git/modules/a",
		"gitdir: ../.git/modules/a/../../../plain",
		"gitdir: ../.git/modules/a/objects",
		"gitdir: ../link/.git/modules/a",
	};
	AUTO_CLIENT client = {};

	client_open(&client, 1000, 100);
	assert_int_equal(client_symlink(&client, "..", "link"), 0);
	FOR_EACH(content, refused)
		assert_int_equal(write_path(&client, "sub/.git", *content), -EPERM);
	assert_int_equal(write_path(&client, "sub/.git", "gitdir: ../.git/modules/a\n"), 0);
	assert_int_equal(write_path(&client, ".git/modules/a/commondir", "../..\n"), -EPERM);
	assert_int_equal(write_path(&client, ".git/worktrees/a/commondir", "../../..\n"), -EPERM);
	assert_int_equal(write_path(&client, ".git/worktrees/a/commondir", "../..\n"), 0);
	assert_int_equal(client_rename(&client, ".git/worktrees/a", "a", 0), -EXDEV);

	assert_int_equal(write_path(&client, ".git/modules/deep/b/config",
				    "[core]\nworktree = ../../../../b\n"),
			 0);
	assert_int_equal(client_symlink(&client, "..", "b"), -EPERM);
	assert_int_equal(client_rename(&client, ".git/modules/deep/b", ".git/modules/b", 0),
			 -EPERM);
}

static void a_packages_protected_names_are_stored_under_others(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	put("node_modules/old/CLAUDE.md", "from the host");
	client_open(&client, 1000, 100);
	assert_paths(&client,
		     "node_modules/a/CLAUDE.md, node_modules/a/.github/hooks/x, "
		     "v/site-packages/b/.idea/x",
		     0);
	assert_true(exists("workspace/node_modules/a/CLAUDE.md~hutch"));
	assert_int_equal(client_rename(&client, "node_modules/a", "a", 0), 0);
	assert_false(exists("workspace/a/CLAUDE.md") || exists("workspace/a/.github") ||
		     exists("workspace/v/site-packages/b/.idea"));
	assert_paths(&client, "node_modules/old/CLAUDE.md, a/CLAUDE.md", -EPERM);
	assert_int_equal(client_rename(&client, "node_modules/old", "old", 0), -EPERM);
	assert_int_equal(client_rename(&client, "node_modules/old", "node_modules/.retired", 0), 0);
	assert_int_equal(client_unlink(&client, "node_modules/.retired/CLAUDE.md"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(what_the_host_runs_is_protected_until_it_is_lifted),
		TEST_IN_FOLDER(every_agents_configuration_is_protected_and_sources_are_not),
		TEST_IN_FOLDER(a_short_name_is_protected_like_the_long_one),
		TEST_IN_FOLDER(a_branch_may_be_named_like_configuration_but_hold_none),
		TEST_IN_FOLDER(what_configuration_points_to_is_protected),
		TEST_IN_FOLDER(patterns_read_like_gitignore),
		TEST_IN_FOLDER(a_folder_becomes_a_bare_repository_only_if_it_is_harmless),
		TEST_IN_FOLDER(vetted_bytes_go_to_an_inode_that_the_guest_does_not_hold),
		TEST_IN_FOLDER(a_pointer_leads_only_to_a_guarded_folder),
		TEST_IN_FOLDER(a_packages_protected_names_are_stored_under_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
