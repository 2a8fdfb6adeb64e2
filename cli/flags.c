#include "cli/flags.h"

#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "policy/settings.h"

static bool is_among(const char *const *names, const struct setting *setting)
{
	for (; names && *names; names++)
		if (equal(*names, setting->name) ||
		    (**names == '[' && setting->section &&
		     equal(after_prefix(*names + 1, setting->section) ?: "", "]")))
			return true;
	return false;
}

static bool is_for(const struct usage *usage, const struct setting *setting)
{
	return !(setting->flags & SETTING_LIMIT) &&
	       (usage->serves || !(setting->flags & SETTING_SERVES));
}

/* The words that the help opens with, such as "hutch image build". To be freed. */
static char *name_command(const struct usage *usage)
{
	const char *start = usage->opening + strlen("usage: ");

	return text_trim(xstrndup(start, strspn(start, "abcdefghijklmnopqrstuvwxyz ")));
}

NORETURN static void refuse_flag(const struct usage *usage, const char *dashes, const char *name)
{
	die("unknown flag %s%s; '%s --help' lists them", dashes, name, name_command(usage));
}

NORETURN static void print_help(const struct usage *usage)
{
	fputs(usage->opening, stdout);
	if (!usage->closing)
		exit(EXIT_SUCCESS);
	printf("An option with a [section] is also a key in that section of a policy file.\n\n");
	for (const struct setting *setting = settings; setting->help; setting++) {
		AUTO_FREE char *spelling = xformat("--%s %s", setting->name, setting->value ?: "");

		if ((usage->lists && !is_among(usage->lists, setting)) ||
		    is_among(usage->leaves_out, setting) || !is_for(usage, setting))
			continue;
		if (setting->letter)
			printf("  -%c, %-29s ", setting->letter, spelling);
		else
			printf("      %-29s ", spelling);
		printf(setting->section ? "%s [%s]\n" : "%s\n", setting->help, setting->section);
	}
	printf("\n%s", usage->closing);
	exit(EXIT_SUCCESS);
}

static const struct setting *find_long(const struct usage *usage, const char *flag,
				       const char **value)
{
	AUTO_FREE char *name = xstrndup(flag, strcspn(flag, "="));
	const struct setting *setting = setting_nearest(settings, name);

	if (!setting || !is_for(usage, setting))
		refuse_flag(usage, "--", name);
	if (!equal(setting->name, name))
		die("unknown flag --%s; did you mean --%s?", name, setting->name);
	*value = flag[strlen(name)] ? flag + strlen(name) + 1 : NULL;
	return setting;
}

static const struct setting *find_short(const struct usage *usage, const char *flag,
					const char **value)
{
	*value = flag[1] ? flag + 1 : NULL;
	for (const struct setting *setting = settings; setting->name; setting++)
		if (setting->letter == *flag && (setting->value || !*value))
			return setting;
	refuse_flag(usage, "-", flag);
}

/* Returns the arguments after the flag and its value. */
static char **take_flag(const struct usage *usage, char **arguments, struct strings *options)
{
	const char *flag = *arguments++, *value;
	const struct setting *setting = flag[1] == '-' ? find_long(usage, flag + 2, &value)
						       : find_short(usage, flag + 1, &value);

	if (!value && setting->value && (!*arguments || equal(*arguments, "--")))
		die("%s needs a value: %s", flag, setting->value);
	if (!value)
		value = setting->value ? *arguments++ : "yes";
	options_add(options, setting->name, value);
	return arguments;
}

static bool is_operand(const struct usage *usage, const char *word)
{
	for (const char *const *own = usage->switches; own && *own; own++)
		if (equal(*own, word))
			return true;
	return *word != '-' || !word[1];
}

struct strings flags_parse(const struct usage *usage, char **arguments, struct strings *options)
{
	struct strings operands = {};
	size_t plain = 0;

	for (bool ended = false; *arguments;) {
		if (ended || is_operand(usage, *arguments)) {
			plain += **arguments != '-';
			ended |= !usage->switches ||
				 (usage->leading_operands && plain > usage->leading_operands);
			strings_add(&operands, *arguments++);
		} else if (equal(*arguments, "--")) {
			ended = true;
			arguments++;
		} else if (equal(*arguments, "--help") || equal(*arguments, "-h")) {
			print_help(usage);
		} else {
			arguments = take_flag(usage, arguments, options);
		}
	}
	return operands;
}

struct strings flags_configure(struct policy *policy, struct npm_settings *npm,
			       const struct usage *usage, char **arguments)
{
	AUTO_STRINGS struct strings options = {};
	struct strings operands = flags_parse(usage, arguments, &options);

	configure(policy, npm, &options,
		  usage->runs_command && operands.count > 0 ? operands.items[0] : NULL);
	return operands;
}

void flags_want_name(const struct usage *usage, char **arguments, const char *mistake)
{
	for (; *arguments; arguments++)
		if (equal(*arguments, "--help") || equal(*arguments, "-h"))
			print_help(usage);
	die("%s", mistake);
}
