#include "supervisor/update.h"

#include "base/io.h"
#include "base/text.h"
#include "net/net.h"
#include "policy/options.h"
#include "policy/settings.h"
#include "policy/trifecta.h"
#include "supervisor/agent/note.h"
#include "supervisor/audit/describe.h"
#include "supervisor/authorities.h"
#include "supervisor/request_policy.h"

static const char *const rule_keys[] = {
	[RULE_ALLOW] = "allow", [RULE_DENY] = "deny", [RULE_RESOLVE] = "resolve"
};

static void tell_children(struct supervisor *supervisor, size_t index)
{
	static const enum child_kind kinds[] = { CHILD_STACK, CHILD_GATEWAY };
	const struct net_rule_change change = { index,
						supervisor->boot->policy.rules.items[index] };

	FOR_EACH(kind, kinds) {
		struct channel *channel = children_find(&supervisor->children, *kind);

		if (!channel)
			continue;
		channel_put(channel, ANSWER_RULE, &change, sizeof(change));
		channel_flush(channel);
	}
}

/* For a VM that began with no network. The guest is told of its authority when that has come. */
static char *start_gateway(struct supervisor *supervisor)
{
	const struct policy *policy = &supervisor->boot->policy;
	struct buffer *authorities = &supervisor->config.trust.authorities;
	struct child gateway;

	if (authorities->size == 0)
		authorities_collect_of_host(policy, supervisor->boot->npm.ca_file, authorities);

	char *problem = launch_gateway(&supervisor->launch, policy, authorities, &gateway);

	if (problem)
		return problem;
	children_add(&supervisor->children, CHILD_GATEWAY, gateway);
	supervisor->awaits_authority = true;
	return NULL;
}

static char *add_rule(struct supervisor *supervisor, const struct rule *rule)
{
	struct policy *policy = &supervisor->boot->policy;
	size_t index = policy->rules.count;
	AUTO_FREE char *text = rule_format(rule);
	char *problem = policy_apply(policy, setting_nearest(settings, rule_keys[rule->action]),
				     text, &(struct origin){ AUTHOR_USER, "hutch update" });

	if (problem)
		return problem;
	tell_children(supervisor, index);
	audit_note(&supervisor->dispatch.audit, REPORT_UPDATE, rule_keys[rule->action], text);
	return NULL;
}

/* The first allow or deny of the user's that reads so, or NULL. */
static struct rule *find_own_rule(const struct policy *policy, const char *text)
{
	for (size_t i = 0; i < policy->rules.count; i++) {
		struct rule *rule = &policy->rules.items[i];
		AUTO_FREE char *own = rule_format(rule);

		if (rule->action <= RULE_DENY &&
		    policy->entries[rule->entry].author == AUTHOR_USER && equal(own, text))
			return rule;
	}
	return NULL;
}

/* Reports refer to rules by their places, so a removed one keeps its own. */
static void remove_rule(struct supervisor *supervisor, const char *text)
{
	struct policy *policy = &supervisor->boot->policy;

	for (struct rule *rule; (rule = find_own_rule(policy, text));) {
		/* Only an allow goes on narrowing what a secret allows. */
		if (rule->action == RULE_DENY)
			rule->methods[0] = '\0';
		rule->action = RULE_REMOVED;
		tell_children(supervisor, (size_t)(rule - policy->rules.items));
	}
	audit_note(&supervisor->dispatch.audit, REPORT_UPDATE, "remove", text);
}

static struct port *find_port(struct supervisor *supervisor, const char *text)
{
	uint64_t number;

	return text && text_to_number(text, UINT16_MAX, &number)
		       ? services_find_port(&supervisor->dispatch.services, (uint16_t)number)
		       : NULL;
}

static char *check_removal(struct supervisor *supervisor, const char *removal)
{
	const char *rule = option_value(removal, "remove");
	const char *port = option_value(removal, "unpublish");

	if (rule && !find_own_rule(&supervisor->boot->policy, rule))
		return xformat("it has no allow or deny of yours that reads %s; 'hutch log' shows "
			       "its policy",
			       rule);
	if (!rule && !find_port(supervisor, port))
		return xformat("it has nothing published at the host's port %s; see 'hutch ls'",
			       port ?: removal);
	return NULL;
}

static void carry_out_removal(struct supervisor *supervisor, const char *removal)
{
	const char *rule = option_value(removal, "remove");
	struct port *port = find_port(supervisor, option_value(removal, "unpublish"));

	if (rule)
		remove_rule(supervisor, rule);
	if (port)
		services_unpublish(port, &supervisor->dispatch.audit);
}

/* Expanding a preset runs the host's package clients, which is for the client to wait for. */
static char *check_additions(const struct policy *vm, const struct policy *added)
{
	FOR_EACH_ENTRY(entry, added)
		if (entry_is_flag(entry) && entry->preset != PRESET_COUNT)
			return xformat("name the rules that %s stands for", entry->value);
	if (vm->rules.count + added->rules.count > RULE_COUNT_LIMIT)
		return xformat("there can be at most %d rules", RULE_COUNT_LIMIT);
	return NULL;
}

static char *carry_out_additions(struct supervisor *supervisor, const struct policy *added,
				 int client_fd)
{
	struct dispatch *dispatch = &supervisor->dispatch;
	char *problem = NULL;

	FOR_EACH_RULE(rule, &added->rules)
		if (!problem && entry_is_flag(&added->entries[rule->entry]))
			problem = add_rule(supervisor, rule);
	for (size_t i = 0; i < added->publication_count && !problem; i++) {
		AUTO_FREE char *text = NULL;

		if (services_publish(&dispatch->services, &dispatch->audit, added->publications[i],
				     &text))
			control_send_text(client_fd, REPLY_NOTICE, text);
		else
			problem = xstrdup(text);
	}
	return problem;
}

char *update_vm(struct supervisor *supervisor, const struct control_request *request, int client_fd)
{
	const struct request_terms terms = { (const char *const[]){
		"allow", "deny", "resolve", "host-port", "publish", NULL } };
	const struct policy *vm = &supervisor->boot->policy;
	const struct strings *removals = &request->removals;
	AUTO_POLICY added;
	char *problem = request_policy_make(&added, vm, &terms, &request->options)
				?: check_additions(vm, &added);

	for (size_t i = 0; i < removals->count && !problem; i++)
		problem = check_removal(supervisor, removals->items[i]);
	if (!problem && rules_allow_anything(&added.rules) &&
	    !children_find(&supervisor->children, CHILD_GATEWAY))
		problem = start_gateway(supervisor);
	if (problem)
		return problem;

	AUTO_FREE char *before = trifecta_warn(vm);

	for (size_t i = 0; i < removals->count; i++)
		carry_out_removal(supervisor, removals->items[i]);
	problem = carry_out_additions(supervisor, &added, client_fd);
	agent_note_put(vm, &supervisor->task.control);

	AUTO_FREE char *warning = trifecta_warn(vm);

	if (warning && !equal(warning, before ?: ""))
		control_send_text(client_fd, REPLY_NOTICE, warning);
	return problem;
}

/* The services keep the ports, so the policy has only those that were asked for at first. */
static void correct_ports(const struct supervisor *supervisor, json_t *list)
{
	for (size_t i = json_array_size(list); i-- > 0;)
		if (equal(json_get_text(json_array_get(list, i), "key"), "publish"))
			json_array_remove(list, i);
	FOR_EACH(port, supervisor->dispatch.services.ports)
		if (port->listener >= 0)
			json_array_append_new(
				list, json_pack("{ss ss so ss}", "section", "network", "key",
						"publish", "value",
						json_sprintf("%u:%u", port->publication.host_port,
							     port->publication.guest_port),
						"origin", "in force"));
}

char *update_send_policy(const struct supervisor *supervisor, int client_fd)
{
	AUTO_JSON *description = describe_policy(&supervisor->boot->policy, true);

	correct_ports(supervisor, json_object_get(description, "settings"));

	AUTO_FREE char *text = json_dumps(description, JSON_COMPACT);
	AUTO_CLOSE int file = open_sealed_file("policy", text, strlen(text));

	if (file < 0)
		return xformat("cannot describe its policy: %m");
	control_send_text(client_fd, REPLY_DONE, "");
	send_with_fd(client_fd, "", 1, file);
	return NULL;
}
