/* hutch update: changes to a running VM. */
#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "policy/settings.h"
#include "protocol/control.h"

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

static void demand(const char *name, struct control_request request)
{
	struct control_reply reply;

	close(control_demand(name, request, &reply));
	if (*reply.text)
		say("%.500s", reply.text);
}

static bool is_flag(const struct entry *entry)
{
	return entry_is_flag(entry) && !(entry->setting->flags & SETTING_FIRST);
}

/* The rules that a preset stands for are found by allowing it in a policy of their own. */
static void add_removal(struct policy *removals, const char *value)
{
	AUTO_FREE char *problem = policy_apply(removals, setting_nearest(settings, "allow"), value,
					       &(struct origin){ AUTHOR_USER });

	if (problem)
		die("--remove %s", problem);
}

/* All is checked before anything is changed. */
static void read_own_flags(const struct strings *operands, struct policy *removals)
{
	for (size_t i = 0; i < operands->count; i += 2) {
		const char *flag = operands->items[i], *value = operands->items[i + 1];
		uint64_t port;

		if (*flag != '-' || !value)
			die("cannot tell what to do with '%s'; 'hutch update' takes " CHANGES,
			    flag);
		if (equal(flag, "--remove"))
			add_removal(removals, value);
		else if (!text_to_number(value, UINT16_MAX, &port) ||
			 removals->publication_count == PUBLISH_LIMIT)
			die("--unpublish '%s': write the host's port", value);
		else
			removals->publications[removals->publication_count++].host_port =
				(uint16_t)port;
	}
	registries_expand(removals, &(struct npm_settings){});
}

static void read_publications(const struct policy *policy, struct policy *added)
{
	static const char *const allowed[] = { "allow", "deny", "resolve", "host-port", "publish" };

	FOR_EACH_ENTRY(entry, policy) {
		bool known = !is_flag(entry);

		FOR_EACH(name, allowed)
			known |= equal(entry->setting->name, *name);
		if (!known)
			die("%s cannot be changed in a running VM; 'hutch update' takes " CHANGES,
			    entry->place);
		if (is_flag(entry) && entry->setting->apply == setting_publish)
			setting_publish(added, entry->value);
	}
}

int update_main(char **arguments)
{
	if (!*arguments || **arguments == '-' || !arguments[1])
		flags_want_name(
			&usage, arguments,
			"name a VM and a change, as in 'hutch update dev --allow example.com'");

	const char *name = *arguments;
	AUTO_JSON *status = control_status(name);
	AUTO_STRINGS struct strings words = {};
	struct policy policy, removals, added;

	if (!status)
		die("%s is not running; to change a VM for good, edit your policy file", name);
	for (char **word = arguments + 1; *word; word++)
		strings_add(&words, *word);
	strings_add_format(&words, "--workspace=%s", json_get_text(status, "workspace"));

	/* This applies the administrator's limits. */
	struct strings operands =
		flags_configure(&policy, &(struct npm_settings){}, &usage, words.items);

	policy_init(&removals);
	policy_init(&added);
	removals.writable = policy.writable;
	read_own_flags(&operands, &removals);
	read_publications(&policy, &added);
	FOR_EACH_RULE(rule, &removals.rules)
		demand(name,
		       (struct control_request){ .kind = CONTROL_REMOVE_RULE, .rule = *rule });
	FOR_EACH_RULE(rule, &policy.rules)
		if (is_flag(&policy.entries[rule->entry]))
			demand(name,
			       (struct control_request){ .kind = CONTROL_ADD_RULE, .rule = *rule });
	for (size_t i = 0; i < removals.publication_count; i++)
		demand(name, (struct control_request){ .kind = CONTROL_UNPUBLISH,
						       .publication = removals.publications[i] });
	for (size_t i = 0; i < added.publication_count; i++)
		demand(name, (struct control_request){ .kind = CONTROL_PUBLISH,
						       .publication = added.publications[i] });
	return EXIT_SUCCESS;
}
