#include "policy/options.h"

#include "policy/settings.h"

void options_add(struct strings *options, const char *key, const char *value)
{
	strings_add_format(options, "%s=%s", key, value);
}

static char *apply_option(const char *option, struct policy *policy, bool first)
{
	AUTO_FREE char *key = xstrndup(option, strcspn(option, "="));
	const struct setting *setting = setting_nearest(settings, key);
	const char *rest = option + strlen(key);

	if (!setting || !equal(setting->name, key) || setting->flags & SETTING_LIMIT || !*rest)
		return xformat("unknown option --%.100s; 'hutch run --help' lists them", key);
	if (first != !!(setting->flags & SETTING_FIRST))
		return NULL;

	AUTO_FREE char *problem =
		policy_apply(policy, setting, rest + 1, &(struct origin){ AUTHOR_USER });

	return problem ? xformat("--%s %s", key, problem) : NULL;
}

char *options_apply(const struct strings *options, struct policy *policy, bool first)
{
	char *problem = NULL;

	for (size_t i = 0; i < options->count && !problem; i++)
		problem = apply_option(options->items[i], policy, first);
	return problem;
}

const char *option_value(const char *option, const char *key)
{
	return after_prefix(after_prefix(option, key) ?: "", "=");
}

const char *options_find_other(const struct strings *options, const char *const *keys)
{
	for (size_t i = 0; i < options->count; i++) {
		const char *const *key = keys;

		while (*key && !option_value(options->items[i], *key))
			key++;
		if (!*key)
			return options->items[i];
	}
	return NULL;
}
