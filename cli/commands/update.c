/* hutch update: changes to a running VM. */
#include <signal.h>

#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/follow.h"
#include "client/vm.h"
#include "policy/settings.h"
#include "workspace/resolve.h"

#define CHANGES "--allow, --deny, --remove, --resolve, --host-port, --publish and --unpublish"

static const struct usage usage = {
	"usage: hutch update NAME OPTION...\n\n"
	"Changes a running VM until it stops. Connections that are no longer allowed are cut.\n\n"
	"      --allow RULE, --deny RULE, --resolve ROUTE, --host-port PORT\n"
	"      --remove RULE           take back an allow or deny of your own\n"
	"  -p, --publish HOSTPORT:GUESTPORT\n"
	"      --unpublish HOSTPORT\n\n"
	"  hutch update dev --allow pypi.org --publish 3000:3000\n",
	NULL,
	(const char *const[]){ "--remove", "--unpublish", NULL },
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

int update_main(char **arguments)
{
	if (!*arguments || **arguments == '-' || !arguments[1])
		flags_want_name(
			&usage, arguments,
			"name a VM and a change, as in 'hutch update dev --allow example.com'");

	const char *name = *arguments;
	AUTO_STRINGS struct strings options = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments + 1, &options);
	AUTO_CONTROL_REQUEST request = {};

	spawn_reserve_fds();
	signal(SIGCHLD, SIG_DFL);

	AUTO_JSON *status = client_status(name);

	if (!status)
		die("%s is not running; to change a VM for good, edit your policy file", name);
	add_changes(&options, status, &request.options);
	add_removals(&operands, status, &request.removals);
	insist(client_update(name, &request, &follow_notices));
	return EXIT_SUCCESS;
}
