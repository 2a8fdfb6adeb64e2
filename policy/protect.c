#include "policy/protect.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
	FOLDED_SIZE = 32
}; /* longer than any name below */

/* In lower case. A rule whose parent is ZONE_OPEN holds in every folder. */
static const struct {
	enum zone parent;
	const char *name;
	enum zone zone;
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
};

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

enum zone zone_step(enum zone parent, const char *name)
{
	char folded[FOLDED_SIZE];

	if (zone_is_protected(parent))
		return parent;
	if (!fold_name(name, folded))
		return ZONE_OPEN;
	FOR_EACH(entry, names)
		if ((entry->parent == ZONE_OPEN || entry->parent == parent) &&
		    equal(entry->name, folded))
			return entry->zone;
	return ZONE_OPEN;
}

enum zone zone_of_workspace(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *previous[2] = { "", "" };
	enum zone zone = ZONE_OPEN;

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "/");

		/* Claude Code keeps whole checkouts there, and reads no configuration from them. */
		if (equal(previous[0], ".claude") && equal(previous[1], "worktrees"))
			zone = ZONE_OPEN;
		zone = zone_step(zone, name);
		previous[0] = previous[1];
		previous[1] = name;
	}
	return zone;
}
