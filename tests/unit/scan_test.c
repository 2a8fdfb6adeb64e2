/* What the scan finds, asked of the guard. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "protocol/guest.h"
#include "tests/unit/support.h"
#include "workspace/scan.h"

struct fixture {
	struct sharing sharing;
	struct guard guard;
	struct reports reports;
};

static void put(const char *path, const char *text)
{
	AUTO_FREE char *whole = xformat(GUEST_WORKSPACE_SHARE "/%s", path);

	put_text(whole, text);
}

static void link_to(const char *target, const char *path)
{
	AUTO_FREE char *whole = xformat(GUEST_WORKSPACE_SHARE "/%s", path);
	AUTO_FREE char *folder = path_folder(whole);

	assert_true(make_folders(folder, 0755));
	assert_int_equal(symlink(target, whole), 0);
}

/* The workspace is in the home folder. The caller may add to its sharing, and then scans. */
static struct fixture *fixture_create(void)
{
	struct fixture *fixture = xalloc(sizeof(*fixture));

	assert_true(make_folders(GUEST_WORKSPACE_SHARE, 0755));

	AUTO_FREE char *workspace = realpath(GUEST_WORKSPACE_SHARE, NULL),
		       *home = realpath(".", NULL);

	sharing_add(&fixture->sharing, SHARE_WORKSPACE, workspace);
	path_store(fixture->sharing.git_top, workspace);
	path_store(fixture->sharing.home, home);
	reports_open(&fixture->reports);
	guard_init(&fixture->guard, &fixture->sharing, open(".", O_PATH), fixture->reports.fd, -1);
	return fixture;
}

static struct fixture *scanned(void)
{
	struct fixture *fixture = fixture_create();

	scan_run(&fixture->guard);
	return fixture;
}

static void fixture_free(struct fixture **fixture)
{
	close((*fixture)->guard.root_fd);
	guard_free(&(*fixture)->guard);
	reports_close(&(*fixture)->reports);
	free(*fixture);
}

#define AUTO_FIXTURE CLEANUP(fixture_free) struct fixture

static struct subject subject_at(struct fixture *fixture, const char *path)
{
	AUTO_FREE char *whole = xformat(GUEST_WORKSPACE_SHARE "/%s", path);

	return guard_subject(&fixture->guard, whole);
}

static void assert_paths(struct fixture *fixture, const char *paths, bool protected,
			 const char *given)
{
	AUTO_STRINGS struct strings list = {};

	strings_add_split(&list, paths ?: "", ",");
	for (size_t i = 0; i < list.count; i++) {
		AUTO_SUBJECT subject = subject_at(fixture, list.items[i]);

		if (!guard_why_protected(&subject, S_IFREG) == protected)
			fail_msg("%s is %s, given: %s", list.items[i],
				 protected ? "writable" : "protected", given);
	}
}

#define assert_protected(fixture, paths) assert_paths(fixture, paths, true, __func__)
#define assert_writable(fixture, paths) assert_paths(fixture, paths, false, __func__)

static void assert_reason(struct fixture *fixture, const char *path, const char *reason)
{
	AUTO_SUBJECT subject = subject_at(fixture, path);
	CLEANUP(explanation_free)
	struct explanation why = guard_explain(&fixture->guard, &subject, S_IFREG);

	assert_string_equal(why.text ?: "", reason);
}

/* The reports since the last call, as lines of SUBJECT: DETAIL. */
static void assert_reports(struct fixture *fixture, const char *expected)
{
	AUTO_BUFFER struct buffer lines = {};
	struct message message;
	struct report report;

	channel_fill(&fixture->reports.channel);
	while (channel_next(&fixture->reports.channel, &message) &&
	       report_read(&message, &report)) {
		AUTO_FREE char *line = xformat("%s: %s\n", report.fields[0], report.fields[1]);

		buffer_append(&lines, line, strlen(line));
	}
	assert_string_equal(lines.data ?: "", expected);
}

struct example {
	const char *file, *text;
	const char *protected, *writable;
	const char *unknown; /* the reason that is reported */
};

/* Each starts with these files, in a folder of its own. */
static void try_example(const struct example *example)
{
	static const char *const present[] = {
		"scripts/check.sh", "check.sh", "web/tsconfig.json", "tsconfig.json", "src/main.c",
		"my tools/a",	    "check"
	};
	char folder[] = "XXXXXX";
	AUTO_FREE char *report =
		example->unknown ? xformat("%s: %s\n", example->file, example->unknown) : NULL;

	assert_int_equal(chdir(mkdtemp(folder)), 0);
	FOR_EACH(path, present)
		put(*path, "");
	put("lib/env.sh", "source lib/more.sh\n");
	put(example->file, example->text);

	AUTO_FIXTURE *fixture = scanned();

	assert_paths(fixture, example->protected, true, example->text);
	assert_paths(fixture, example->writable, false, example->text);
	assert_reports(fixture, report ?: "");
	assert_int_equal(chdir(".."), 0);
}

#define HOOK(command) \
	".claude/settings.json", "{\"hooks\": {\"Stop\": [{\"command\": \"" command "\"}]}}"

static void a_command_is_followed_into_folders_and_modules(void **state UNUSED)
{
	static const struct example examples[] = {
		{ HOOK("cd scripts && ./check.sh"), "scripts/check.sh", "check.sh" },
		{ HOOK("cd gone; ./check.sh"), "gone/check.sh, check.sh" },
		{ HOOK("cd \\\"$CLAUDE_PROJECT_DIR/web\\\" && npx tsc -p tsconfig.json"),
		  "web/tsconfig.json", "tsconfig.json" },
		{ HOOK("pushd scripts >/dev/null && sh a && popd && sh b"), "scripts/a, b",
		  "a, scripts/b" },
		{ HOOK("(cd web && cd ../scripts && sh a) && sh b"), "scripts/a, b",
		  "web/a, scripts/b" },
		{ HOOK("cd web && cd - && $PWD/a && cd web && ${CLAUDE_PROJECT_DIR:-.}/b"), "a, b",
		  "web/a, web/b" },
		{ HOOK("D=scripts; bash -eo pipefail $D/a 2>log.sh"), "scripts/a",
		  "pipefail, log.sh" },
		{ HOOK("uv run --directory tools/mcp server.py"), "tools/mcp/server.py" },
		{ HOOK("uv --project=tools run --with a -m b"), "tools/b.py" },
		{ HOOK("env -C scripts ./a; make -C web -f tsconfig.json"),
		  "scripts/a, web/tsconfig.json" },
		{ HOOK("bun --cwd web a.ts; npm --prefix scripts exec ./b"),
		  "web/a.ts, scripts/b" },
		{ HOOK("python3.12 -um tools.lint"),
		  "tools/lint.py, tools/__init__.py, tools/lint/__main__.py, tools.py",
		  "tools/other.py" },
		{ HOOK("PYTHONPATH=lib timeout 5 .venv/bin/python -mcheck"),
		  "lib/check.py, .venv/bin/python" },
		{ HOOK("python -c 'from tools.a import b'"), "tools/a.py", "b.py" },
		{ HOOK("node -r ./setup tools/lint"),
		  "setup.js, tools/lint, tools/lint.js, tools/lint/index.js" },
		{ HOOK("node -e \\\"require('./tools/a')\\\""), "tools/a.js" },
		{ HOOK("bash -lc 'cd scripts && sh -c \\\"./check.sh\\\"'"), "scripts/check.sh",
		  "check.sh" },
		{ HOOK("echo $(./a) `./b` \\u002e\\/\\u00e9.sh\\nsh c"), "a, b, \xc3\xa9.sh, c" },
		{ HOOK("if [[ -n $A && $B ]]; then . lib/env.sh; fi"), "lib/env.sh, lib/more.sh" },
		{ HOOK("my tools/a"), "my tools/a" },
		{ HOOK("prettier --write src/*.c \\\"$FILE\\\""), NULL, "src/main.c, prettier" },
		{ HOOK("$TOOLS/a.sh"), "a.sh", .unknown = "line 1 has $TOOLS/a.sh" },
		{ HOOK("for f in hooks/*; do $f; done"), .unknown = "line 1 has $f" },
		{ HOOK("sh hooks/*.sh"), .unknown = "line 1 has hooks/*.sh" },
		{ HOOK("sh -c \\\"$A\\\""), .unknown = "line 1 has \"$A\"" },
		{ HOOK("cd $(find-it) && make"), .unknown = "line 1 has $(find-it)" },
		{ HOOK("go run ./src"), .unknown = "line 1 runs the folder src" },
		{ HOOK("uvx --from . server"),
		  .unknown = "line 1 has the whole project as a package" },
		{ HOOK("uvx --from=. server"),
		  .unknown = "line 1 has the whole project as a package" },
		{ HOOK("npx -y @a/files ./src; npx -y b $TOKEN"), NULL, "src/main.c" },
		{ HOOK("pnpm --filter web exec tsx a.ts"),
		  .unknown = "line 1 has a.ts after --filter" },
		{ HOOK("npm exec --workspace=web node a.js"),
		  .unknown = "line 1 has a.js after --workspace=web" },
		{ HOOK("yarn workspace web node a.js"),
		  .unknown = "line 1 has a.js after workspace" },
		{ HOOK("pnpm --filter web lint; npx prettier -w a.js"), "a.js" },
		{ HOOK("PATH=$PWD/scripts:$PATH lint"),
		  .unknown = "line 1 has ./scripts on its PATH" },
		{ HOOK("export PATH=~/bin:$TOOLS/bin:/opt:$PATH; ./a"), "a" },
	};

	FOR_EACH(example, examples)
		try_example(example);
}

static void commands_are_found_in_agent_configuration(void **state UNUSED)
{
	static const struct example examples[] = {
		{ ".mcp.json",
		  "\xef\xbb\xbf{\"a\": \"\\ud83d\", \"n\": NaN, 'b': {\"args\": [\"s.py\"],\r\n"
		  "/* c */ \"command\": \"python\", \"cwd\": \"${workspaceFolder}/mcp\",},}",
		  "mcp/s.py", "s.py" },
		{ ".mcp.json", "{\"a\": \"open\n\"command\": \"./a\"}", "a",
		  .unknown = "line 1 has a string that is not closed" },
		{ "opencode.json",
		  "{\"mcp\": {\"a\": {\"command\": [\"sh\", \"-c\", \"cd web && sh a\"]}},"
		  "\"instructions\": [\"docs/a.md\"], \"b\": \"{file:./b.txt}\"}",
		  "web/a, docs/a.md, b.txt" },
		{ "opencode.json", "{\"instructions\": [\"docs/*.md\"]}",
		  .unknown = "line 1 has docs/*.md" },
		{ "crush.json", "{\"providers\": {\"a\": {\"api_key\": \"$(./key)\"}}}", "key" },
		{ ".codex/config.toml",
		  "notify = [\"sh\", 'n']\n[mcp_servers.\"a.b\"]\ncwd = 'web' # c\n"
		  "command = \"\"\"\nnode \\\n a\"\"\"\n[b]\nc = { command = \"./c\" }\n",
		  "n, web/a.js, c", "web/c" },
		{ ".gemini/commands/a.toml", "prompt = '''Use !{./a} and @{docs/b.md}'''",
		  "a, docs/b.md" },
		{ ".claude/skills/a/SKILL.md",
		  "---\r\ndescription: not: valid: it's\r\nhooks:\r\n  Stop:\r\n  - hooks:\r\n"
		  "    - type: command\r\n      command: \"$CLAUDE_PROJECT_DIR\"/a # b.sh\r\n    - "
		  "command: |\r\n        cd web || exit\r\n"
		  "        ./c\r\n---\r\ncommand: ./d\r\nNow !`./e src/main.c`, not `./f`.",
		  "a, web/c, e", "b.sh, d, f, src/main.c" },
		{ ".claude/agents/a.md",
		  "---\nmcpServers:\n  - a: {command: node, args: [my server.js]}\n  - b:\n"
		  "      command: >-\n        sh\n        b\n      args:\n        - "
		  "tsconfig.json\n---\n",
		  "my server.js, b, tsconfig.json" },
		{ ".continue/a.yaml", "a: &x ./a\ncommand: *x\n", .unknown = "line 2 has $*x" },
		{ ".aider.conf.yml",
		  "lint-cmd:\n- \"python: ./lint\"\ntest-cmd: sh t\nread: [RULES.md]\n",
		  "lint, t, RULES.md" },
		{ ".kiro/steering/a.md", "#[[file:docs/a.md]]", "docs/a.md" },
		{ "CLAUDE.md", "---\rcommand: ./a\r---\r`\r@b.md `", "a, b.md" },
		{ ".mcp.json", "{ // a\r\"command\": \"./a\"}", "a" },
		{ "CLAUDE.md", "\n@/usr/share/a.md",
		  .unknown = "line 2 reads /usr/share/a.md, which is outside the workspace" },
	};

	FOR_EACH(example, examples)
		try_example(example);
}

static void commands_are_found_in_what_the_host_runs(void **state UNUSED)
{
	static const struct example examples[] = {
		{ ".envrc",
		  "# source no\nexport A=b/c\ncat <<END\nit's ./no\nEND\n[ -f a ] && . "
		  "./a\nsource_env lib/env.sh\n"
		  "dotenv\nuse flake\neval \"$(./b)\"\ncase $A in\n*/c) true;;\nesac\nwatch_file "
		  "check\n",
		  "a, lib/env.sh, lib/lib/more.sh, .env, flake.nix, b", "no, b/c, check" },
		{ ".envrc", "PATH_add /opt bin", .unknown = "line 1 has ./bin on its PATH" },
		{ "mise.toml", "[env]\n_.path = ['bin']", .unknown = "line 2 has bin" },
		{ "mise.toml", "[env]\n_.file = { path = '.env' }", ".env" },
		{ ".husky/pre-push", "npx -y zx a.mjs", "a.mjs" },
		{ "lefthook.yml", "a:\r  run: ./a\rb:\r  run: ./b\r", "a, b" },
		{ "lefthook.yml", "a:\n  b:\n\trun: ./b\n  c:\n    run: ./c\n",
		  .unknown = "line 3 has a tab for indentation" },
		{ "lefthook.yml", "a:\n  run: |\n    true\n    \t./a\n\t\n", "a" },
		{ ".envrc", "source /etc/a",
		  .unknown = "line 1 reads /etc/a, which is outside the workspace" },
		{ ".vscode/tasks.json",
		  "{\"options\": {\"cwd\": \"web\"}, \"tasks\": [{\"command\": \"./a\"},"
		  "{\"command\": \"gcc\", \"args\": [\"../src/main.c\"]}, {\"command\": \"python "
		  "${file}\"},"
		  "{\"linux\": {\"command\": \"bash\", \"args\": [{\"value\": "
		  "\"${workspaceFolder}/b\"}]}}]}",
		  "web/a, b", "src/main.c" },
		{ "a.code-workspace", "{\"tasks\": {\"tasks\": [{\"command\": \"./a\"}]}}", "a" },
		{ ".zed/tasks.json", "[{\"command\": \"$ZED_WORKTREE_ROOT/a\"}]", "a" },
		{ ".zed/settings.json", "{\"lsp\": {\"a\": {\"binary\": {\"path\": \"./a\"}}}}",
		  "a" },
		{ ".devcontainer/a/devcontainer.json",
		  "{\"initializeCommand\": {\"a\": \"sh a\", \"b\": [\"sh\", "
		  "\"${localWorkspaceFolder}/b\"]},"
		  "\"postCreateCommand\": \"./c\"}",
		  "a, b", "c" },
		{ ".config/mise/config.toml",
		  "[env]\n_.source = 'lib/env.sh'\n_.file = ['.env']\n[hooks]\nenter = '{{ "
		  "config_root }}/a'\n"
		  "cd = ['./b', './c']\n[tasks.d]\nrun = './d'\n",
		  "lib/more.sh, .env, a, b, c", "d" },
		{ "lefthook.yml",
		  "extends: [more.yml]\npre-commit:\n  commands:\n    a:\n      root: web/\n      "
		  "run: ./a {staged_files}\n",
		  "more.yml, web/a" },
		{ ".pre-commit-config.yaml",
		  "repos:\n- repo: local\n  hooks:\n  - id: a\n    entry: python -m a\n", "a.py" },
		{ ".husky/pre-commit", ". \"$(dirname -- \"$0\")/../a\"\n./b\n", "a, b" },
		{ ".hg/hgrc", "[hooks]\ncommit = python:a.py:run\n%include ../more\n",
		  "a.py, more" },
		{ ".jj/repo/config.toml", "[ui]\npager = ['sh', 'a']\n", "a" },
		{ ".git/config",
		  "[filter \"a\"]\n\tclean = python3 -m \\\n a\n[core] hooksPath = h\n[remote "
		  "\"a\"]\n\turl = b/c\n",
		  "a.py, h/a", "b/c" },
	};

	FOR_EACH(example, examples)
		try_example(example);
}

static void each_kind_of_file_is_lifted_in_its_own_way(void **state UNUSED)
{
	static const char *const lifted[] = { "README.md", "tsconfig.json", "docs/agents.md",
					      "linked.md", "rules.md",	    "rc",
					      "CLAUDE.md" };

	put("CLAUDE.md", "@package.json\n@README.md @linked.md @requirements.txt\n");
	put("package.json", "@types/node @more.md");
	put("tsconfig.json", "");
	put("docs/agents.md", "");
	put(".mcp.json", "{\"command\": \"tsc\",\n\"args\": [\"-p\",\n\"tsconfig.json\"]}");
	link_to("docs/real.md", "linked.md");
	link_to("rules.md", "AGENTS.md");
	link_to("rc", ".envrc");

	AUTO_FIXTURE *plain = scanned(), *fixture = fixture_create();

	assert_reason(
		plain, "README.md",
		"configuration points to it (CLAUDE.md:2); to allow it: --unprotect README.md");
	assert_reason(
		plain, "tsconfig.json",
		"configuration points to it (.mcp.json:3); to allow it: --unprotect tsconfig.json");
	assert_reason(plain, "docs/agents.md",
		      "its name differs from a protected one only in letter case; to allow it: "
		      "--unprotect docs/agents.md");
	assert_protected(plain, "docs/real.md, more.md");
	assert_writable(plain, "package.json, requirements.txt, types/node");
	assert_int_equal(guard_file(&plain->guard, "workspace/package.json", S_IFREG), 0);
	assert_reports(plain, "package.json: CLAUDE.md:1\n");

	FOR_EACH(path, lifted)
		patterns_append(&fixture->sharing.protection.lifted_paths, *path);
	glob_add(&fixture->sharing.protection.protect, "tsconfig.json");
	scan_run(&fixture->guard);
	assert_reason(fixture, "CLAUDE.md", "agent configuration is never writable");
	assert_reason(fixture, "rules.md", "agent configuration points to it (AGENTS.md)");
	assert_reason(fixture, "rc",
		      "the host runs it unasked (.envrc); to allow it: --unprotect .envrc");
	assert_protected(fixture, "tsconfig.json, docs/Agents.md, docs/AGENTS.md, a/agents.md");
	assert_int_equal(guard_file(&fixture->guard, "workspace/README.md", S_IFREG), 0);
	assert_int_equal(guard_file(&fixture->guard, "workspace/docs/real.md", S_IFREG), 0);
	assert_int_equal(guard_remove(&fixture->guard, "workspace/docs/agents.md", S_IFREG), 0);
	assert_reports(fixture,
		       "README.md: CLAUDE.md:2\ndocs/real.md: CLAUDE.md:2\ndocs/agents.md: \n");
	assert_int_equal(guard_make(&fixture->guard, "workspace/README.md", S_IFLNK, "a"), -EPERM);
}

static bool always(const struct path_rules *rules UNUSED, const char *path UNUSED)
{
	return true;
}

static void where_case_is_ignored_another_spelling_is_the_same_file(void **state UNUSED)
{
	AUTO_FIXTURE *fixture = fixture_create();

	patterns_append(&fixture->sharing.protection.lifted_paths, "claude.md");
	assert_writable(fixture, "claude.md, agent.md");
	fixture->guard.rules.ignores_case = always;
	assert_protected(fixture, "claude.md, agent.md");
}

static void a_pointer_is_followed_through_symlinks_outside_the_workspace(void **state)
{
	AUTO_FREE char *hook = xformat("%s/link/check", (char *)*state);
	AUTO_FREE char *config = xformat(
		"[core]\nhooksPath = %s/deep/up/workspace/hooks\n[include]\npath = ~/link/more\n",
		(char *)*state);

	put(".git/config", config);
	put("more", "[alias]\na = !~/bin/tool\n");
	put("CLAUDE.md", "@../deep/inner/../../link/via/a.md");
	put_text("deep/er/file", "");
	link_to(hook, ".git/hooks/pre-commit");
	link_to("docs", "via");
	assert_true(make_folders("bin", 0755));
	assert_int_equal(symlink("workspace", "link") ?: symlink("..", "deep/up") ?: symlink("../deep/er", "deep/inner") ?: symlink("../link/tool", "bin/tool"), 0);

	AUTO_FIXTURE *fixture = scanned();

	assert_protected(fixture, "check, hooks/a, more, tool, docs/a.md, via");
	assert_writable(fixture, "other, docs/b.md");
	assert_reports(fixture, "");
}

static void patterns_hold_for_what_a_symlink_leads_to(void **state UNUSED)
{
	static const char *const hidden[] = { "real/env", "vault/a", "conf/key", "deep/key" };

	put("real/env", "");
	put("conf/key", "");
	link_to("real/env", ".env");
	link_to("vault", "secrets");
	link_to("../deep/key", "vault/inner");
	link_to("..", "vault/up");
	link_to("conf", "config");
	link_to("real/lock", "a.lock");

	AUTO_FIXTURE *fixture = fixture_create();
	struct protection *protection = &fixture->sharing.protection;

	assert_null(glob_add(&protection->hide, ".env") ?: glob_add(&protection->hide, "secrets") ?: glob_add(&protection->hide, "config/key")
		    ?: glob_add(&protection->protect, "*.lock") ?: glob_add(&protection->protect, "config/*.ini"));
	scan_run(&fixture->guard);
	FOR_EACH(path, hidden) {
		AUTO_SUBJECT subject = subject_at(fixture, *path);

		assert_true(subject.info.hidden);
	}
	assert_protected(fixture, "real/lock, conf/a.ini");
	assert_writable(fixture, "real/other, conf/other, other");
	assert_int_equal(guard_move(&fixture->guard, "workspace/conf", "workspace/moved", S_IFDIR),
			 -EPERM);
}

static void a_second_mount_is_protected_like_the_first(void **state UNUSED)
{
	put("CLAUDE.md", "@docs/a.md");

	AUTO_FIXTURE *fixture = fixture_create();
	const char *top = fixture->sharing.git_top;
	AUTO_FREE char *table = xformat(
		"1 0 8:1 / / rw\n2 1 8:1 %s/.claude %s/my\\040copy rw\n3 1 8:1 %s/docs %s/b rw\n"
		"4 1 8:1 %s/c %s/.codex rw\n5 1 8:1 /home/a/.gemini %s/d rw\n6 1 8:1 %s/.git %s/e "
		"rw\n"
		"7 1 8:2 %s/.claude %s/f rw\n8 1 8:1 %s/CLAUDE.md %s/g rw\n",
		top, top, top, top, top, top, top, top, top, top, top, top, top);

	assert_true(mounts_find_aliases(table, top, &fixture->sharing.aliases));
	scan_run(&fixture->guard);
	assert_protected(fixture, "my copy/a, b/a.md, c/a, d/a, e/config, e/hooks/a, g");
	assert_writable(fixture, "b/other.md, f/a, .git/index, other");
}

static void what_changes_after_the_scan_is_taken_in(void **state UNUSED)
{
	put("CLAUDE.md", "@a.md @via/b.md");
	put("a.md", "");
	put(".mcp.json", "{\"command\": \"tool later\"}");
	put(".git/config", "");
	link_to("one", "via");

	AUTO_FIXTURE *fixture = scanned();
	const char *paths = "c.md, new/deep/d, h/a, two/b.md, later, e";

	assert_writable(fixture, paths);
	put("a.md", "@c.md");
	put("new/deep/.claude/settings.json", "{\"command\": \"./d\"}");
	put(".git/config", "[core]\nhooksPath = h\n");
	put("later", "");
	assert_int_equal(unlink("workspace/via"), 0);
	link_to("two", "via");
	link_to("../../e", ".git/hooks/pre-push");
	scan_update(&fixture->guard);
	assert_protected(fixture, paths);

	put("a.md", "");
	scan_update(&fixture->guard);
	assert_protected(fixture, "c.md");
}

static void a_scan_for_one_path_leaves_the_other_folders_alone(void **state UNUSED)
{
	put(".claude/settings.json", "{\"command\": \"a/b/one\"}");
	put("a/b/c/CLAUDE.md", "@two.md");
	put("other/CLAUDE.md", "@three.md");

	AUTO_FIXTURE *fixture = fixture_create();
	AUTO_FREE char *path = xformat("%s/a/b", fixture->sharing.git_top);

	scan_run_for(&fixture->guard, path);
	assert_protected(fixture, "a/b/one, a/b/c/two.md");
	assert_writable(fixture, "other/three.md");
}

static void put_repeated(const char *path, const char *start, const char *format, unsigned count,
			 const char *end)
{
	AUTO_BUFFER struct buffer text = {};

	buffer_append(&text, start, strlen(start));
	for (unsigned i = 0; i < count; i++) {
		AUTO_FREE char *piece = xformat(format, i);

		buffer_append(&text, piece, strlen(piece));
	}
	buffer_append(&text, end, strlen(end));
	put(path, text.data);
}

/* A search that compared each word with all the others would not end within the tests' time. */
static void large_configuration_is_read_to_its_end(void **state UNUSED)
{
	put_repeated(".claude/a.json", "[", "{\"command\": \"./run --with-its-options many/%u\"},",
		     100000, "{\"command\": \"./a\"}]");
	put_repeated(".claude/b.json", "", "[", 200000, "{\"command\": \"./b\"}");
	put_repeated("CLAUDE.md", "", "@(`%u``", 100000, "\n@c.md");

	AUTO_FIXTURE *fixture = scanned();

	assert_protected(fixture, "many/0, many/99999, a, b, c.md");
	assert_writable(fixture, "many/100000");
	assert_reports(fixture, "");
}

static void what_cannot_be_read_is_reported(void **state UNUSED)
{
	AUTO_FIXTURE *fixture = scanned();

	link_to("/usr/share", ".claude");
	scan_update(&fixture->guard);
	assert_reports(fixture, ".claude: it is a symlink that leads out of the workspace\n");
	put(".mcp.json", "{\"command\": \"./a\"}");
	assert_int_equal(truncate("workspace/.mcp.json", 33 * MIB), 0);
	scan_update(&fixture->guard);
	assert_protected(fixture, "a");
	assert_reports(fixture, ".mcp.json: only its first 32 MiB were read\n"
				".mcp.json: it has NUL bytes; save it as UTF-8\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_command_is_followed_into_folders_and_modules),
		TEST_IN_FOLDER(commands_are_found_in_agent_configuration),
		TEST_IN_FOLDER(commands_are_found_in_what_the_host_runs),
		TEST_IN_FOLDER(each_kind_of_file_is_lifted_in_its_own_way),
		TEST_IN_FOLDER(where_case_is_ignored_another_spelling_is_the_same_file),
		TEST_IN_FOLDER(a_pointer_is_followed_through_symlinks_outside_the_workspace),
		TEST_IN_FOLDER(patterns_hold_for_what_a_symlink_leads_to),
		TEST_IN_FOLDER(a_second_mount_is_protected_like_the_first),
		TEST_IN_FOLDER(what_changes_after_the_scan_is_taken_in),
		TEST_IN_FOLDER(a_scan_for_one_path_leaves_the_other_folders_alone),
		TEST_IN_FOLDER(large_configuration_is_read_to_its_end),
		TEST_IN_FOLDER(what_cannot_be_read_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
