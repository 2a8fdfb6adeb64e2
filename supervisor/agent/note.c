#include "supervisor/agent/note.h"

#include "base/io.h"
#include "base/path.h"
#include "supervisor/guest_config.h"

#define MARK "{note}"

enum {
	NAMED_LIMIT = 30, /* in each list */
	NAME_LIMIT = 300,
	TEMPLATE_LIMIT = 16 * KIB,
};

/* Those that an agent is likeliest to try, of all that policy/protected_names.c has. */
static const struct {
	const char *name;
	enum lift lift;
} examples[] = {
	{ "AGENTS.md" },
	{ "CLAUDE.md" },
	{ ".mcp.json" },
	{ ".claude/" },
	{ ".git/hooks/", LIFT_GIT_HOOKS },
	{ ".husky/", LIFT_HUSKY },
	{ ".pre-commit-config.yaml", LIFT_PRE_COMMIT },
	{ ".envrc", LIFT_ENVRC },
	{ ".vscode/tasks.json", LIFT_VSCODE_TASKS },
	{ ".vscode/settings.json", LIFT_VSCODE_SETTINGS },
	{ ".devcontainer/", LIFT_DEVCONTAINER },
};

struct list {
	struct strings names;
	bool more;
};

static void list_free(struct list *list)
{
	strings_free(&list->names);
}

#define AUTO_LIST CLEANUP(list_free) struct list

/* A repository can choose a name, which must stay one word in Markdown and in a template. */
static void list_add(struct list *list, const char *name)
{
	AUTO_FREE char *word = xformat("`%s`", name);
	bool is_plain = strlen(name) <= NAME_LIMIT;

	for (const unsigned char *c = (const unsigned char *)name; *c; c++)
		is_plain &= *c > ' ' && *c <= '~' && !strchr("`'\"\\", *c);
	if (is_plain && list->names.count < NAMED_LIMIT)
		strings_add_once(&list->names, word);
	else
		list->more |= !strings_have(&list->names, word);
}

static void list_tell(const struct list *list, struct strings *lines, const char *title)
{
	AUTO_FREE char *names = strings_join(&list->names, ", ");

	if (list->names.count > 0)
		strings_add_format(lines, "- %s: %s%s.", title, names,
				   list->more ? ", and more" : "");
}

static bool is_granted(const struct rules *rules, const struct rule *rule, const char *host)
{
	const struct question question = { rule->kind == RULE_NETWORK ? NULL : host, rule->address,
					   rule->port ?: PORT_HTTPS };

	return verdict_allows(rules_decide(rules, &question).verdict);
}

/* Without their paths, since a webhook's is a secret. Each costs a pass over all the rules. */
static void tell_hosts(const struct policy *policy, struct strings *lines)
{
	AUTO_LIST whole = {}, partial = {};
	AUTO_STRINGS struct strings seen = {};

	FOR_EACH_RULE(rule, &policy->rules) {
		struct list *list = *rule->methods ? &partial : &whole;
		struct rule bare = *rule;

		if (rule->action != RULE_ALLOW && rule->action != RULE_SECRET)
			continue;
		bare.methods[0] = bare.path[0] = '\0';
		bare.port = bare.port == PORT_HTTPS ? 0 : bare.port;

		AUTO_FREE char *text = rule_format(&bare);
		AUTO_FREE char *host = xstrndup(text, strcspn(text, ":"));

		if (seen.count == (size_t)2 * NAMED_LIMIT)
			list->more |= !strings_have(&seen, text);
		else if (strings_add_once(&seen, text) && is_granted(&policy->rules, rule, host))
			list_add(list, text);
	}
	list_tell(&whole, lines, "Allowed hosts");
	list_tell(&partial, lines, "Hosts that allow only some requests, such as downloads");
	strings_add(lines, policy->ask ? "- A connection to any other host waits for the user's "
					 "approval, and so does `" GUEST_READ_COMMAND " FILE`, "
					 "which reads a file of theirs."
				       : "- All else on the network is blocked, and fails with "
					 "\"Could not resolve host\", a failed connection or a "
					 "403. Work with what is installed.");
}

static void tell_secrets(const struct policy *policy, struct strings *lines)
{
	AUTO_LIST names = {};

	FOR_EACH_SECRET(secret, policy)
		if (secret->brokered && !strings_have(&policy->agent.keys, secret->terms.name))
			list_add(&names, secret->terms.name);
	list_tell(&names, lines,
		  "These variables hold placeholders, which work as the real credentials in a "
		  "header to their own hosts");
}

static void tell_files(const struct protection *protection, struct strings *lines)
{
	AUTO_LIST known = {}, chosen = {};

	if (protection->hide.size > 0)
		strings_add(lines, "- Some files are hidden from you, and git may show them as "
				   "deleted. Do not restore them, or commit their deletion.");
	if (protection->read_only) {
		strings_add(lines, "- The workspace is read-only. Use /tmp for your own files.");
		return;
	}
	FOR_EACH(example, examples)
		if (!example->lift || !(protection->lifted & BIT(example->lift)))
			list_add(&known, example->name);
	FOR_EACH_PATTERN(pattern, &protection->protect)
		list_add(&chosen, pattern);
	list_tell(&known, lines,
		  "You cannot change any agent's configuration, what the user's tools run unasked, "
		  "or the files that those point to. For example");
	list_tell(&chosen, lines, "Also protected");
	strings_add(lines, "- Writing a protected file fails with \"Operation not permitted\". "
			   "Show the change in your answer instead, for the user to make.");
}

static char *compose(const struct policy *policy)
{
	AUTO_STRINGS struct strings lines = {};

	strings_add(&lines, "# Your sandbox\n\n"
			    "You run in hutch, a virtual machine on the user's computer. Its "
			    "limits are the user's choice, and hold against root too.\n");
	tell_hosts(policy, &lines);
	tell_secrets(policy, &lines);
	tell_files(&policy->protection, &lines);
	strings_add(&lines, "\nIf something fails in such a way, run `" GUEST_REFUSALS_COMMAND
			    "`, which prints the latest refusals and their reasons. Do not retry "
			    "what was refused, or look for a way around it. Do the rest of your "
			    "work, then tell the user what you need and why, and ask them to "
			    "allow it.\n");
	return strings_join(&lines, "\n");
}

void agent_note_put(const struct policy *policy, struct channel *guest)
{
	const struct agent *agent = &policy->agent;
	const char *place = agent->name ? agent_get(agent, AGENT_NOTE) : NULL;

	if (!place)
		return;

	AUTO_FREE char *path = path_join(GUEST_HOME, after_prefix(place, "~/") ?: place);
	AUTO_FREE char *own = path_join(agent->folder, path_last_name(path));
	AUTO_FREE char *note = compose(policy);
	AUTO_BUFFER struct buffer content = {};
	const char *template = read_plain_file(own, TEMPLATE_LIMIT, &content) ? content.data : NULL;
	const char *mark = template ? strstr(template, MARK) : NULL;
	AUTO_FREE char *filled = mark ? xformat("%.*s%s%s", (int)(mark - template), template, note,
						mark + strlen(MARK))
				      : NULL;

	guest_config_put_pair(guest, GUEST_NOTE, path, filled ?: note);
}
