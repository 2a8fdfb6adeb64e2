/* hutch update: changes to a running VM. */
#include <signal.h>

#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/follow.h"
#include "cli/user_policy.h"
#include "client/names.h"
#include "client/vm.h"
#include "policy/settings.h"
#include "policy/trusted.h"
#include "protocol/vms.h"
#include "workspace/resolve.h"

#define CHANGES "--allow, --deny, --remove, --resolve, --host-port, --publish and --unpublish"

static const struct usage usage = {
	"usage: hutch update [NAME] [--save] OPTION...\n\n"
	"Changes a running VM until it stops. Connections that are no longer allowed are cut.\n"
	"NAME may be the start of a name; without it, this folder's VM.\n\n"
	"      --allow RULE, --deny RULE, --resolve ROUTE, --host-port PORT\n"
	"      --remove RULE           take back an allow or deny of your own\n"
	"  -p, --publish HOSTPORT:GUESTPORT\n"
	"      --unpublish HOSTPORT\n"
	"      --save                  also add it to your policy, for all tasks in that "
	"workspace\n\n"
	"  hutch update dev --allow pypi.org --publish 3000:3000\n"
	"  hutch update --save --allow @npm\n",
	NULL,
	(const char *const[]){ "--save", "--remove", "--unpublish", NULL },
};

/* Presets are expanded here, by the package clients' configuration as this shell has it. */
static void expand_presets(struct policy *policy, const json_t *status)
{
	workspace_list_writable(json_get_text(status, "workspace"), &policy->writable);
	client_add_writable(status, &policy->writable);
	registries_expand(policy, &(struct npm_settings){});
}

static void add_changes(const struct strings *options, const json_t *status,
			struct strings *changes)
{
	/* The last three have no effect: the VM's own hold. */
	static const char *const keys[] = { "allow",	 "deny",    "resolve",
					    "host-port", "publish", "workspace",
					    "policy",	 "profile", NULL };
	const char *other = options_find_other(options, keys);
	AUTO_POLICY policy;

	if (other)
		die("--%.*s cannot be changed in a running VM; 'hutch update' takes " CHANGES,
		    (int)strcspn(other, "="), other);
	policy_init(&policy);
	insist(options_apply(options, &policy, false));
	expand_presets(&policy, status);
	FOR_EACH_ENTRY(entry, &policy)
		if (entry->preset == PRESET_COUNT)
			options_add(changes, entry->setting->name, entry->value);
	FOR_EACH_RULE(rule, &policy.rules) {
		const struct entry *entry = &policy.entries[rule->entry];
		AUTO_FREE char *text = rule_format(rule);

		if (entry->preset != PRESET_COUNT)
			options_add(changes, entry->setting->name, text);
	}
}

/* The rules that a value stands for are found by allowing it in a policy of its own. */
static void add_removal(const char *value, const json_t *status, struct strings *removals)
{
	AUTO_POLICY policy;

	policy_init(&policy);

	AUTO_FREE char *problem = policy_apply(&policy, setting_nearest(settings, "allow"), value,
					       &(struct origin){ AUTHOR_USER });

	if (problem)
		die("--remove %s", problem);
	expand_presets(&policy, status);
	FOR_EACH_RULE(rule, &policy.rules) {
		AUTO_FREE char *text = rule_format(rule);

		options_add(removals, "remove", text);
	}
}

static void add_removals(const struct strings *operands, const json_t *status,
			 struct strings *removals)
{
	for (size_t i = 0; i < operands->count; i += 2) {
		const char *flag = operands->items[i], *value = operands->items[i + 1];

		if (*flag != '-' || !value)
			die("cannot tell what to do with '%s'; 'hutch update' takes " CHANGES,
			    flag);
		if (equal(flag, "--remove"))
			add_removal(value, status, removals);
		else if (text_to_number(value, UINT16_MAX, &(uint64_t){ 0 }))
			options_add(removals, "unpublish", value);
		else
			die("--unpublish '%s': write the host's port", value);
	}
}

static bool is_in_file(const struct policy *policy, const struct entry *wanted, const char *path)
{
	FOR_EACH_ENTRY(entry, policy)
		if (entry->setting == wanted->setting && equal(entry->value, wanted->value) &&
		    after_prefix(after_prefix(entry->place, path) ?: "", ":"))
			return true;
	return false;
}

/* The section to add, checked as the next run would check it; or NULL if the file has it all. */
static char *make_section(const struct strings *options, const json_t *status, const char *path)
{
	const char *project =
		json_get_text(status, *json_get_text(status, "project") ? "project" : "workspace");
	AUTO_STRINGS struct strings all = {}, lines = {}, writable = {};
	struct npm_settings npm = {};
	struct policy policy;

	client_add_writable(status, &writable);
	if (path_is_exposed(&writable, path))
		die("that VM's tasks could rewrite the policy file %s, so nothing is saved there",
		    path);
	strings_add_all(&all, options);
	options_add(&all, "workspace", project);
	configure(&policy, &npm, &all, NULL);
	FOR_EACH_ENTRY(entry, &policy) {
		if (!entry_is_flag(entry) || !entry->setting->section ||
		    is_in_file(&policy, entry, path))
			continue;

		AUTO_FREE char *line = user_policy_line(entry->setting->name, entry->value);

		strings_add_once(&lines, line);
	}

	AUTO_FREE char *title = user_policy_title(project), *body = strings_join(&lines, "\n");

	return lines.count > 0 ? xformat("%s\n%s\n", title, body) : NULL;
}

static void save(const char *section, const char *path)
{
	if (section)
		user_policy_append(path, section);
	say(section ? "saved in %s" : "%s has that already", path);
}

/* Leaves the removals, each with its value. Says whether there was a --save. */
static bool sort_operands(const struct strings *operands, struct strings *removals,
			  const char **given)
{
	bool saves = false;

	for (char **word = operands->items; word && *word; word++) {
		if (equal(*word, "--save"))
			saves = true;
		else if (**word != '-' && !*given && removals->count % 2 == 0)
			*given = *word;
		else
			strings_add(removals, *word);
	}
	return saves;
}

int update_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {}, removals = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, &options);
	AUTO_FREE char *name = NULL, *path = user_policy_path();
	AUTO_CONTROL_REQUEST request = {};
	const char *given = NULL;
	bool saves = sort_operands(&operands, &removals, &given);

	if (options.count + removals.count == 0)
		die("name a change, as in 'hutch update dev --allow example.com'");
	if (saves && removals.count > 0)
		die("--save only adds; to take something away for good, edit %s", path);
	spawn_reserve_fds();
	signal(SIGCHLD, SIG_DFL);
	insist(names_find_vm(given, NAMES_GUESS, &name));

	AUTO_JSON *status = client_status(name);
	bool runs = status;

	if (*json_get_text(status, "problem"))
		die("%s", json_get_text(status, "problem"));
	if (!runs && saves)
		insist(vms_read(name, "vm.json", &status));
	if (!status)
		die("%s is not running; --save keeps a change for its workspace, and 'hutch "
		    "options' for that VM alone",
		    name);
	add_changes(&options, status, &request.options);
	add_removals(&removals, status, &request.removals);

	AUTO_FREE char *section = saves ? make_section(&options, status, path) : NULL;

	if (runs)
		insist(client_update(name, &request, &follow_notices));
	if (runs && !equal(name, given ?: ""))
		say("changed %s", name);
	if (saves)
		save(section, path);
	return EXIT_SUCCESS;
}
