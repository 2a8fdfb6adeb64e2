#include "supervisor/guest_npm.h"

#include "supervisor/guest_config.h"

/* npm tries a name that does not exist twice more, and by default waits 70 s to do so. */
void guest_npm_describe(struct channel *config, const struct policy *policy,
			const struct npm_settings *npm)
{
	static const char hurry[] = "fetch-retry-mintimeout=100\nfetch-retry-maxtimeout=500\n";
	AUTO_BUFFER struct buffer npmrc = {};

	buffer_append(&npmrc, npm->npmrc.data, npm->npmrc.size);
	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *place = NULL;
		const struct secret *secret = guest_config_find_login(policy, rule, &place);
		AUTO_FREE char *line =
			secret ? xformat("//%s/:_authToken=%s\n", place, secret->terms.placeholder)
			       : NULL;

		buffer_append(&npmrc, line, line ? strlen(line) : 0);
	}
	if (!policy_allows_preset(policy, PRESET_NPM))
		buffer_append(&npmrc, hurry, strlen(hurry));
	guest_config_put_pair(config, GUEST_FILE, "/etc/npmrc", npmrc.data);
	guest_config_put_variable(config, "NPM_CONFIG_GLOBALCONFIG", "/etc/npmrc");
}
