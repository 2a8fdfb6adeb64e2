#include "policy/protect.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
	FOLDED_SIZE = 32
}; /* longer than any name below */

static const char *const lift_names[LIFT_COUNT] = {
	[LIFT_GIT_HOOKS] = "git-hooks",
	[LIFT_CONFIG_WORKTREE] = "config.worktree",
	[LIFT_ENVRC] = ".envrc",
	[LIFT_IDEA] = ".idea",
	[LIFT_HUSKY] = ".husky",
	[LIFT_LEFTHOOK] = "lefthook",
	[LIFT_PRE_COMMIT] = "pre-commit",
	[LIFT_VSCODE_TASKS] = ".vscode/tasks.json",
	[LIFT_VSCODE_SETTINGS] = ".vscode/settings.json",
	[LIFT_VSCODE_LAUNCH] = ".vscode/launch.json",
	[LIFT_VSCODE_MCP] = ".vscode/mcp.json",
	[LIFT_DEVCONTAINER] = ".devcontainer",
};

/*
 * In lower case. A rule whose parent is ZONE_OPEN holds in every folder, and one whose parent is
 * ZONE_GIT in submodules too. A name that ends with a dot takes any of the formats below.
 */
static const struct name_rule {
	enum zone parent;
	const char *name;
	enum zone zone;
	enum lift lift;
} names[] = {
	{ ZONE_OPEN, "claude.md", ZONE_AGENT },
	{ ZONE_OPEN, "claude.local.md", ZONE_AGENT },
	{ ZONE_OPEN, "agents.md", ZONE_AGENT },
	{ ZONE_OPEN, "agents.override.md", ZONE_AGENT },
	{ ZONE_OPEN, "gemini.md", ZONE_AGENT },
	{ ZONE_OPEN, "copilot-instructions.md", ZONE_AGENT },
	{ ZONE_OPEN, ".cursorrules", ZONE_AGENT },
	{ ZONE_OPEN, ".windsurfrules", ZONE_AGENT },
	{ ZONE_OPEN, ".clinerules", ZONE_AGENT },
	{ ZONE_OPEN, ".mcp.json", ZONE_AGENT },
	{ ZONE_OPEN, "opencode.json", ZONE_AGENT },
	{ ZONE_OPEN, "opencode.jsonc", ZONE_AGENT },
	{ ZONE_OPEN, ".hutch.ini", ZONE_AGENT },

	{ ZONE_OPEN, ".aiderignore", ZONE_AGENT },
	{ ZONE_OPEN, ".aiexclude", ZONE_AGENT },
	{ ZONE_OPEN, ".aiignore", ZONE_AGENT },
	{ ZONE_OPEN, ".claudeignore", ZONE_AGENT },
	{ ZONE_OPEN, ".clineignore", ZONE_AGENT },
	{ ZONE_OPEN, ".codeiumignore", ZONE_AGENT },
	{ ZONE_OPEN, ".codexignore", ZONE_AGENT },
	{ ZONE_OPEN, ".copilotignore", ZONE_AGENT },
	{ ZONE_OPEN, ".cursorignore", ZONE_AGENT },
	{ ZONE_OPEN, ".cursorindexingignore", ZONE_AGENT },
	{ ZONE_OPEN, ".geminiignore", ZONE_AGENT },
	{ ZONE_OPEN, ".kiroignore", ZONE_AGENT },
	{ ZONE_OPEN, ".rooignore", ZONE_AGENT },
	{ ZONE_OPEN, ".windsurfignore", ZONE_AGENT },

	{ ZONE_OPEN, ".agents", ZONE_AGENT },
	{ ZONE_OPEN, ".claude", ZONE_AGENT },
	{ ZONE_OPEN, ".codex", ZONE_AGENT },
	{ ZONE_OPEN, ".cursor", ZONE_AGENT },
	{ ZONE_OPEN, ".gemini", ZONE_AGENT },
	{ ZONE_OPEN, ".kiro", ZONE_AGENT },
	{ ZONE_OPEN, ".opencode", ZONE_AGENT },

	{ ZONE_OPEN, ".github", ZONE_GITHUB },
	{ ZONE_GITHUB, "agents", ZONE_AGENT },
	{ ZONE_GITHUB, "copilot", ZONE_AGENT },
	{ ZONE_GITHUB, "extensions", ZONE_AGENT },
	{ ZONE_GITHUB, "hooks", ZONE_AGENT },
	{ ZONE_GITHUB, "instructions", ZONE_AGENT },
	{ ZONE_GITHUB, "mcp.json", ZONE_AGENT },
	{ ZONE_GITHUB, "prompts", ZONE_AGENT },
	{ ZONE_GITHUB, "skills", ZONE_AGENT },

	{ ZONE_OPEN, ".devcontainer", ZONE_HOST_RUN, LIFT_DEVCONTAINER },
	{ ZONE_OPEN, ".devcontainer.json", ZONE_HOST_RUN, LIFT_DEVCONTAINER },
	{ ZONE_OPEN, ".envrc", ZONE_HOST_RUN, LIFT_ENVRC },
	{ ZONE_OPEN, ".husky", ZONE_HOST_RUN, LIFT_HUSKY },
	{ ZONE_OPEN, ".idea", ZONE_HOST_RUN, LIFT_IDEA },
	{ ZONE_OPEN, ".lefthook", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, ".lefthook.", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, ".lefthook-local", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, ".lefthook-local.", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, "lefthook.", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, "lefthook-local.", ZONE_HOST_RUN, LIFT_LEFTHOOK },
	{ ZONE_OPEN, ".pre-commit-config.", ZONE_HOST_RUN, LIFT_PRE_COMMIT },
	{ ZONE_OPEN, ".pre-commit-hooks.", ZONE_HOST_RUN, LIFT_PRE_COMMIT },

	{ ZONE_OPEN, ".vscode", ZONE_VSCODE },
	{ ZONE_VSCODE, "launch.json", ZONE_HOST_RUN, LIFT_VSCODE_LAUNCH },
	{ ZONE_VSCODE, "mcp.json", ZONE_HOST_RUN, LIFT_VSCODE_MCP },
	{ ZONE_VSCODE, "settings.json", ZONE_HOST_RUN, LIFT_VSCODE_SETTINGS },
	{ ZONE_VSCODE, "tasks.json", ZONE_HOST_RUN, LIFT_VSCODE_TASKS },

	{ ZONE_OPEN, ".git", ZONE_GIT },
	{ ZONE_GIT, "config", ZONE_GIT_CONFIG },
	{ ZONE_GIT, "config.worktree", ZONE_HOST_RUN, LIFT_CONFIG_WORKTREE },
	{ ZONE_GIT, "hooks", ZONE_GIT_HOOKS },
	{ ZONE_GIT, "logs", ZONE_GIT_DATA },
	{ ZONE_GIT, "modules", ZONE_GIT_MODULES },
	{ ZONE_GIT, "objects", ZONE_GIT_DATA },
	{ ZONE_GIT, "refs", ZONE_GIT_DATA },
	{ ZONE_GIT, "worktrees", ZONE_GIT_WORKTREES },
};

static const char *const formats[] = { "json", "jsonc", "toml", "yaml", "yml" };

/* Characters that Unicode case folding turns into the letters of those names. */
static const struct {
	uint32_t character;
	const char *letters;
} folds[] = {
	{ 0x0130, "i" }, { 0x0131, "i" },  { 0x017f, "s" },
	{ 0x212a, "k" }, { 0xfb05, "st" }, { 0xfb06, "st" },
};

static const char *fold_character(uint32_t character)
{
	FOR_EACH(fold, folds)
		if (fold->character == character)
			return fold->letters;
	return text_is_invisible(character) ? "" : NULL;
}

/*
 * The name as the most forgiving file system sees it: without case, invisible characters, or
 * final dots and spaces. False if it cannot be one of the names above.
 */
static bool fold_name(const char *name, char folded[FOLDED_SIZE])
{
	size_t used = 0, kept = 0;

	while (*name) {
		uint32_t character;
		size_t length = text_decode(name, &character);
		char ascii[2] = { (char)tolower((unsigned char)*name) };
		const char *letters = length == 1 ? ascii
				      : length	  ? fold_character(character)
						  : NULL;

		if (!letters)
			return false;
		for (; *letters; letters++, used++) {
			if (*letters != '.' && *letters != ' ')
				kept = used + 1;
			if (used < FOLDED_SIZE)
				folded[used] = *letters;
		}
		name += length;
	}
	if (kept >= FOLDED_SIZE)
		return false;
	folded[kept] = '\0';
	return true;
}

bool name_is(const char *name, const char *lower)
{
	char folded[FOLDED_SIZE];

	return fold_name(name, folded) && equal(folded, lower);
}

const char *lift_name(enum lift lift)
{
	return lift_names[lift];
}

static bool matches(const struct name_rule *rule, const char *folded)
{
	const char *rest = *rule->name == *folded ? after_prefix(folded, rule->name) : NULL;

	if (!rest || rest[-1] != '.')
		return rest && !*rest;
	FOR_EACH(format, formats)
		if (equal(rest, *format))
			return true;
	return false;
}

/* For a name that no rule knows. */
static enum zone ordinary_child(enum zone parent, const char *name, uint32_t lifted)
{
	switch (parent) {
	case ZONE_GIT_MODULES:
	case ZONE_GIT_MODULE:
		return ZONE_GIT_MODULE;
	case ZONE_GIT_WORKTREES:
		return ZONE_GIT_WORKTREE;
	case ZONE_GIT_HOOKS:
		return ends_with(name, ".sample") || lifted & BIT(LIFT_GIT_HOOKS) ? ZONE_GIT_DATA
										  : ZONE_HOST_RUN;
	default:
		return zone_is_git(parent) ? ZONE_GIT_DATA : ZONE_OPEN;
	}
}

enum zone zone_step(enum zone parent, const char *name, uint32_t lifted)
{
	enum zone plain = zone_is_protected(parent) ? parent : ordinary_child(parent, name, lifted);
	enum zone like =
		parent == ZONE_GIT_MODULE || parent == ZONE_GIT_WORKTREE ? ZONE_GIT : parent;
	char folded[FOLDED_SIZE];

	if (!fold_name(name, folded))
		return plain;
	FOR_EACH(rule, names) {
		if ((rule->parent != ZONE_OPEN && rule->parent != like) || !matches(rule, folded) ||
		    (rule->lift != LIFT_NEVER && lifted & BIT(rule->lift)))
			continue;
		if (zone_is_protected(plain))
			return MAX(plain, rule->zone);
		/* Within a repository, .github and .vscode are names like any other. */
		return zone_is_git(plain) && rule->zone < ZONE_GIT ? plain : rule->zone;
	}
	return plain;
}

enum zone zone_of_workspace(const char *path, uint32_t lifted)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *previous[2] = { "", "" };
	enum zone zone = ZONE_OPEN;

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "/");

		/* Claude Code keeps whole checkouts there, and reads no configuration from them. */
		if (equal(previous[0], ".claude") && equal(previous[1], "worktrees"))
			zone = ZONE_OPEN;
		zone = zone_step(zone, name, lifted);
		previous[0] = previous[1];
		previous[1] = name;
	}
	return zone;
}
