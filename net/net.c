#include "net/net.h"

#include "base/report.h"
#include "base/spawn.h"

struct net_settings *net_read_settings(struct rules *rules)
{
	struct net_settings *settings = spawn_read_settings(sizeof(*settings));

	*rules = (struct rules){ settings->rules, settings->rule_count };
	return settings;
}

enum verdict net_decide(const struct rules *rules, const struct net_destination *destination,
			int report_fd)
{
	char name[HOST_NAME_SIZE], endpoint[ENDPOINT_TEXT_SIZE];
	enum verdict verdict = VERDICT_UNLISTED;
	struct in6_addr address;

	if (!memchr(destination->host, '\0', sizeof(destination->host)) || destination->port == 0)
		return verdict;
	if (address_parse(destination->host, &address))
		verdict = rules_decide_address(rules, &address, destination->port);
	else if (host_name_normalize(destination->host, name) && equal(name, destination->host))
		verdict = rules_decide_name(rules, name, destination->port);
	if (!verdict_allows(verdict)) {
		endpoint_format(destination->host, destination->port, endpoint);
		report_send(report_fd, verdict == VERDICT_DENIED ? REPORT_DENIED : REPORT_UNLISTED,
			    endpoint, "");
	}
	return verdict;
}
