#include "cli/flags.h"

#include <stdio.h>

#include "base/log.h"

NORETURN static void print_help(void)
{
	printf("usage: hutch run [OPTION...] [--] COMMAND [ARG...]\n\n"
	       "Runs COMMAND in a fresh VM that sees only the workspace and the allowed hosts.\n"
	       "An option with a [section] is also a key in that section of a policy file.\n\n");
	for (const struct setting *setting = settings; setting->name; setting++) {
		AUTO_FREE char *spelling = xformat("--%s %s", setting->name, setting->value ?: "");

		if (setting->letter)
			printf("  -%c, %-30s", setting->letter, spelling);
		else
			printf("      %-30s", spelling);
		printf(setting->section ? "%s [%s]\n" : "%s\n", setting->help, setting->section);
	}
	printf("\nThe exit status is the task's, or 124 after --timeout, 125 if hutch failed,\n"
	       "126 if COMMAND cannot be run, 127 if it is missing, and 128+N for signal N.\n\n"
	       "  hutch run -- make test\n"
	       "  hutch run --allow @npm -- sh -c 'npm install && npm test'\n");
	exit(EXIT_SUCCESS);
}

static const struct setting *find_long(const char *flag, const char **value)
{
	AUTO_FREE char *name = xstrndup(flag, strcspn(flag, "="));
	const struct setting *setting = setting_nearest(name);

	if (!setting)
		die("unknown flag --%s; 'hutch run --help' lists them", name);
	if (!equal(setting->name, name))
		die("unknown flag --%s; did you mean --%s?", name, setting->name);
	*value = flag[strlen(name)] ? flag + strlen(name) + 1 : NULL;
	return setting;
}

static const struct setting *find_short(const char *flag, const char **value)
{
	*value = flag[1] ? flag + 1 : NULL;
	for (const struct setting *setting = settings; setting->name; setting++)
		if (setting->letter == *flag && (setting->value || !*value))
			return setting;
	die("unknown flag -%s; 'hutch run --help' lists them", flag);
}

char **flags_apply(char **arguments, struct policy *policy, bool first)
{
	while (*arguments && **arguments == '-' && (*arguments)[1]) {
		const char *flag = *arguments++, *value;

		if (equal(flag, "--"))
			break;
		if (equal(flag, "--help") || equal(flag, "-h"))
			print_help();

		const struct setting *setting =
			flag[1] == '-' ? find_long(flag + 2, &value) : find_short(flag + 1, &value);

		if (!value && setting->value && (!*arguments || equal(*arguments, "--")))
			die("%s needs a value: %s", flag, setting->value);
		if (!value)
			value = setting->value ? *arguments++ : "yes";
		if (first != !!(setting->flags & SETTING_FIRST))
			continue;

		AUTO_FREE char *problem = setting_apply(setting, policy, value);

		if (problem)
			die("--%s %s", setting->name, problem);
	}
	return arguments;
}
