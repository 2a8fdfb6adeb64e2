#include "net/net.h"

#include <stdio.h>

#include "base/jail/spawn.h"
#include "protocol/report.h"

struct net_settings *net_read_settings(struct net_policy *policy)
{
	struct net_settings *settings = spawn_read_longer_settings(sizeof(*settings));

	/* Room for all that may come. Pages that are never touched cost nothing. */
	struct rule *rules = xalloc(RULE_COUNT_LIMIT * sizeof(*rules));

	memcpy(rules, settings->rules, settings->rule_count * sizeof(*rules));
	*policy = (struct net_policy){ { rules, settings->rule_count },
				       settings->ask,
				       CHILD_REPORT_FD };
	return settings;
}

bool net_change_rule(struct net_policy *policy, const struct message *message)
{
	struct net_rule_change change;

	if (message->type != ANSWER_RULE || !message_get(message, &change, sizeof(change)) ||
	    change.index > MIN(policy->rules.count, RULE_COUNT_LIMIT - 1U))
		return false;
	policy->rules.items[change.index] = change.rule;
	policy->rules.count = MAX(policy->rules.count, change.index + 1);
	return true;
}

bool net_make_question(const struct net_destination *destination, struct question *question)
{
	char name[HOST_NAME_SIZE];

	*question = (struct question){ .port = destination->port };
	if (!memchr(destination->host, '\0', sizeof(destination->host)) || destination->port == 0)
		return false;
	if (address_parse(destination->host, &question->address))
		return true;
	question->name = destination->host;
	return host_name_normalize(destination->host, name) && equal(name, destination->host);
}

struct rule_reference net_refer(const struct net_policy *policy, const struct rule *rule)
{
	struct rule_reference reference = {};

	if (rule)
		snprintf(reference.text, sizeof(reference.text), "%u",
			 (unsigned)(rule - policy->rules.items));
	return reference;
}

void net_report_refusal(const struct net_policy *policy, const char *subject,
			struct decision decision)
{
	struct rule_reference rule = net_refer(policy, decision.rule);

	report_send(policy->report_fd,
		    decision.verdict == VERDICT_DENIED ? REPORT_DENIED : REPORT_UNLISTED, subject,
		    "", rule.text);
}

bool net_admits(const struct net_policy *policy, const struct net_destination *destination)
{
	char endpoint[ENDPOINT_TEXT_SIZE];
	struct question question;

	if (!net_make_question(destination, &question))
		return false;

	struct decision decision = rules_decide(&policy->rules, &question);
	/* A yes would not reach an address of that kind. */
	bool askable = question.name || address_scope(&question.address) != ADDRESS_HOST;

	if (verdict_allows(decision.verdict) ||
	    (decision.verdict == VERDICT_UNLISTED && policy->ask && askable))
		return true;
	endpoint_format(destination->host, destination->port, endpoint);
	net_report_refusal(policy, endpoint, decision);
	return false;
}
