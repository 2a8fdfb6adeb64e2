#include "supervisor/update.h"

#include <sys/prctl.h>

#include "base/io.h"
#include "net/net.h"
#include "policy/settings.h"
#include "supervisor/authorities.h"

enum {
	AUTHORITY_MS = 5000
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

/* For a VM that began with no network. Returns NULL, or a message to be freed. */
static char *start_gateway(struct supervisor *supervisor)
{
	const struct policy *policy = &supervisor->boot->policy;
	struct guest_config *config = &supervisor->config;
	AUTO_FREE struct proxies *proxies = xalloc(sizeof(*proxies));
	char *problem = proxies_read(policy->proxy, proxies);

	if (problem)
		return problem;
	if (config->authorities.size == 0)
		authorities_collect(policy, supervisor->boot->npm.ca_file, &config->authorities);
	prctl(PR_SET_DUMPABLE, 1);
	children_add(&supervisor->children, CHILD_GATEWAY,
		     launch_gateway(&supervisor->launch, policy, &config->authorities));
	prctl(PR_SET_DUMPABLE, policy->secret_count == 0);
	for (int64_t deadline = now_ms() + AUTHORITY_MS;
	     !supervisor->dispatch.authority && now_ms() < deadline;) {
		struct loop loop = { .deadline = deadline };

		children_watch(&supervisor->children, &loop);
		loop_wait(&loop);
		children_turn(&supervisor->children, &loop);
	}
	guest_config_send_trust(config, supervisor->dispatch.authority, &supervisor->task.control);
	return NULL;
}

/* Presets and limits have been dealt with by the client, which is the same user. */
static char *add_rule(struct supervisor *supervisor, const struct rule *rule)
{
	static const char *const keys[] = {
		[RULE_ALLOW] = "allow", [RULE_DENY] = "deny", [RULE_RESOLVE] = "resolve"
	};
	struct policy *policy = &supervisor->boot->policy;
	size_t index = policy->rules.count;
	AUTO_FREE char *text = rule_format(rule);

	if (rule->action >= ARRAY_SIZE(keys))
		return xstrdup("only allow, deny and resolve rules can be added");

	char *problem = policy_apply(policy, setting_nearest(settings, keys[rule->action]), text,
				     &(struct origin){ AUTHOR_USER, "hutch update" });

	if (problem)
		return problem;
	tell_children(supervisor, index);
	audit_note(&supervisor->dispatch.audit, REPORT_UPDATE, keys[rule->action], text);
	if (policy_has_network(policy) && !children_find(&supervisor->children, CHILD_GATEWAY))
		return start_gateway(supervisor);
	return NULL;
}

/* Reports refer to rules by their places, so a removed one keeps its own. */
static char *remove_rule(struct supervisor *supervisor, const struct rule *unwanted)
{
	struct policy *policy = &supervisor->boot->policy;
	AUTO_FREE char *text = rule_format(unwanted);
	bool found = false;

	for (size_t i = 0; i < policy->rules.count; i++) {
		struct rule *rule = &policy->rules.items[i];
		AUTO_FREE char *own = rule_format(rule);

		if (rule->action > RULE_DENY ||
		    policy->entries[rule->entry].author != AUTHOR_USER || !equal(own, text))
			continue;
		/* Only an allow goes on narrowing what a secret allows. */
		if (rule->action == RULE_DENY)
			rule->methods[0] = '\0';
		rule->action = RULE_REMOVED;
		tell_children(supervisor, i);
		found = true;
	}
	if (!found)
		return xformat("it has no allow or deny of yours that reads %s; 'hutch log' shows "
			       "its policy",
			       text);
	audit_note(&supervisor->dispatch.audit, REPORT_UPDATE, "remove", text);
	return NULL;
}

bool update_vm(struct supervisor *supervisor, const struct control_request *request, char **text)
{
	struct dispatch *dispatch = &supervisor->dispatch;

	if (request->kind == CONTROL_PUBLISH)
		return services_publish(&dispatch->services, &dispatch->audit, request->publication,
					text);
	if (request->kind == CONTROL_UNPUBLISH)
		*text = services_unpublish(&dispatch->services, &dispatch->audit,
					   request->publication.host_port);
	else if (request->kind == CONTROL_ADD_RULE)
		*text = add_rule(supervisor, &request->rule);
	else
		*text = remove_rule(supervisor, &request->rule);
	return !*text;
}
