/* Reading the values of the [serve] section. */
#include "base/text.h"
#include "policy/settings.h"

const char *setting_listen(struct policy *policy, const char *value)
{
	const char *colon = strrchr(value, ':');
	size_t bracket = *value == '[' && colon && colon[-1] == ']';
	AUTO_FREE char *host =
		colon ? xstrndup(value + bracket, (size_t)(colon - value) - 2 * bracket) : NULL;
	struct endpoint *endpoint = &policy->serving.endpoint;
	uint64_t port;

	if (!host || (!bracket && strchr(host, ':')) ||
	    !address_parse(equal(host, "localhost") ? "127.0.0.1" : host, &endpoint->address) ||
	    !text_to_number(colon + 1, UINT16_MAX, &port))
		return "write an address and a port, such as 127.0.0.1:4882 or [::1]:0";
	endpoint->port = (uint16_t)port;
	return NULL;
}

const char *setting_tls_certificate(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->serving.certificate, value);
}

const char *setting_tls_key(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->serving.key, value);
}

const char *setting_no_tls(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->serving.without_tls, value);
}

const char *setting_registry(struct policy *policy, const char *value)
{
	size_t length = strlen(value) - ends_with(value, "/");

	if (value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789._-:/")] ||
	    strstr(value, "//") ||
	    (strcspn(value, ".:") >= strcspn(value, "/") && !after_prefix(value, "localhost")))
		return "write a registry's host, and perhaps a path, such as docker.io/library";
	strings_add_format(&policy->serving.registries, "%.*s/", (int)length, value);
	return NULL;
}

const char *setting_max_sandboxes(struct policy *policy, const char *value)
{
	uint64_t *limit = &policy->serving.sandbox_limit;

	return text_to_number(value, 10000, limit) && *limit > 0 ? NULL
								 : "write a number from 1 to 10000";
}

const char *setting_total_memory(struct policy *policy, const char *value)
{
	return setting_set_size(&policy->serving.memory_limit, value);
}
