#include "policy/protect.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/protected_names.h"

enum {
	FOLDED_SIZE = NAME_MAX + 1,
	SHORT_STEM = 6, /* the letters that a short name keeps before its tilde */
	SHORT_ENDING = 3,
};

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
	[LIFT_CODE_WORKSPACE] = "code-workspace",
	[LIFT_ZED] = ".zed",
	[LIFT_MISE] = "mise",
	[LIFT_JJ] = ".jj",
	[LIFT_HG] = ".hg",
	[LIFT_SAPLING] = ".sl",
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
 * final dots and spaces. False if it is too long for a name.
 */
static bool fold_name(const char *name, char folded[FOLDED_SIZE])
{
	size_t used = 0, kept = 0;

	while (*name) {
		uint32_t character;
		size_t length = *name & 0x80 ? text_decode(name, &character) : 0;
		const char same[2] = { (char)tolower((unsigned char)*name) };
		const char *letters = length ? fold_character(character) : NULL;

		name += letters ? length : 1;
		for (letters = letters ?: same; *letters; letters++, used++) {
			if (*letters != '.' && *letters != ' ')
				kept = used + 1;
			if (used < FOLDED_SIZE)
				folded[used] = *letters;
		}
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

bool name_is_short(const char *name)
{
	const char *tilde = strchr(name, '~');
	const char *end = tilde ? tilde + 1 + strspn(tilde + 1, "0123456789") : NULL;

	return tilde && tilde > name && end > tilde + 1 && end - name <= SHORT_STEM + 2 &&
	       (!*end || (*end == '.' && strlen(end + 1) <= SHORT_ENDING));
}

const char *lift_name(enum lift lift)
{
	return lift_names[lift];
}

/* `compare` is strncmp or strncasecmp. */
static bool matches(const char *pattern, const char *name,
		    int (*compare)(const char *, const char *, size_t))
{
	size_t head = strcspn(pattern, "*"), length = strlen(name);

	if (compare(pattern, name, head) != 0)
		return false;
	if (pattern[head]) {
		size_t tail = strlen(pattern + head + 1);

		return length >= head + tail &&
		       compare(pattern + head + 1, name + length - tail, tail) == 0;
	}
	if (pattern[head - 1] != '.')
		return length == head;
	FOR_EACH(format, formats)
		if (compare(*format, name + head, FOLDED_SIZE) == 0)
			return true;
	return false;
}

/* A short name is the first letters but for dots, a tilde and a number, and the ending's first. */
static bool matches_short(const char *pattern, const char *name)
{
	const char *start = pattern + (*pattern == '.');
	const char *ending = strrchr(start, '.') ?: strchr(start, '\0');
	const char *own_ending = strchrnul(name, '.'), *c = start;
	size_t stem = strcspn(name, "~"), used = 0;

	for (; c < ending && *c != '*' && used < SHORT_STEM; c++)
		if (*c != '.' && tolower((unsigned char)*c) != name[used++])
			return false;
	if (used != stem && (*c != '*' || used > stem))
		return false;
	if (equal(ending, "."))
		return *own_ending;
	return strncasecmp(ending, own_ending, 1 + SHORT_ENDING) == 0;
}

static bool holds_in(const struct name_rule *rule, enum zone parent, uint32_t lifted)
{
	return (rule->parent == ZONE_OPEN || rule->parent == parent) &&
	       (rule->lift == LIFT_NEVER || !(lifted & BIT(rule->lift)));
}

static const struct name_rule *find_short_rule(const struct name_rule *rule, enum zone parent,
					       const char *folded, uint32_t lifted)
{
	for (; rule->name; rule++)
		if (holds_in(rule, parent, lifted) && matches_short(rule->name, folded))
			return rule;
	return NULL;
}

static const struct name_rule *find_rule(enum zone parent, const char *name, uint32_t lifted)
{
	char folded[FOLDED_SIZE];

	if (!fold_name(name, folded))
		return NULL;
	if (name_is_short(folded))
		return find_short_rule(dotted_name_rules, parent, folded, lifted)
			       ?: find_short_rule(plain_name_rules, parent, folded, lifted);
	for (const struct name_rule *rule = *folded == '.' ? dotted_name_rules : plain_name_rules;
	     rule->name; rule++) {
		/* Bit 5 is what lower case adds to a letter, and a dot has it too. */
		if (((*rule->name | 0x20) == *folded || *rule->name == '*') &&
		    holds_in(rule, parent, lifted) && matches(rule->name, folded, strncasecmp))
			return rule;
	}
	return NULL;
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
	case ZONE_GIT_REF_KINDS:
	case ZONE_GIT_REFS:
		return ZONE_GIT_REFS;
	case ZONE_GIT_HOOKS:
		return ends_with(name, ".sample") || lifted & BIT(LIFT_GIT_HOOKS) ? ZONE_GIT_DATA
										  : ZONE_HOST_RUN;
	default:
		return zone_is_git(parent) ? ZONE_GIT_DATA : ZONE_OPEN;
	}
}

/* git names these after a branch or tag, and lets no such name start with a dot. */
static bool is_named_by_git(enum zone parent, const struct name_rule *rule)
{
	return (parent == ZONE_GIT_REFS || parent == ZONE_GIT_WORKTREES) && *rule->name != '.';
}

struct name_meaning name_classify(enum zone parent, const char *name, uint32_t lifted)
{
	enum zone plain = zone_is_protected(parent) ? parent : ordinary_child(parent, name, lifted);
	enum zone like =
		parent == ZONE_GIT_MODULE || parent == ZONE_GIT_WORKTREE ? ZONE_GIT : parent;
	const struct name_rule *rule = find_rule(like, name, lifted);
	bool is_hook = parent == ZONE_GIT_HOOKS && plain == ZONE_HOST_RUN;
	struct name_meaning meaning = { plain, plain, is_hook ? LIFT_GIT_HOOKS : LIFT_NEVER };

	/* Within a repository, .github and .vscode are names like any other. */
	if (!rule || is_named_by_git(parent, rule) ||
	    (zone_is_git(plain) && zone_is_tool_folder(rule->zone)) ||
	    (zone_is_protected(plain) && rule->zone <= plain))
		return meaning;
	meaning.any_case = rule->zone;
	meaning.lift = rule->lift;
	if (zone_is_protected(rule->zone) && !matches(rule->name, name, strncmp) &&
	    matches(rule->name, name, strncasecmp))
		meaning.looks_alike = !rule->common_word;
	else
		meaning.zone = rule->zone;
	return meaning;
}

enum zone zone_step(enum zone parent, const char *name, uint32_t lifted)
{
	struct name_meaning meaning = name_classify(parent, name, lifted);

	return meaning.looks_alike ? MAX(meaning.zone, ZONE_REFERENCED) : meaning.zone;
}

enum zone zone_merge(enum zone a, enum zone b)
{
	/* One folder cannot be under the rules of two tools. */
	if (a != b && zone_is_tool_folder(MIN(a, b)) && !zone_is_protected(MAX(a, b)))
		return ZONE_AGENT;
	return MAX(a, b);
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
