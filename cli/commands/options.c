/* hutch options: those that a long-lived VM was created with. */
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/vm_record.h"
#include "client/names.h"
#include "policy/settings.h"
#include "supervisor/lifecycle.h"
#include "supervisor/vm_store.h"

static const char *const fixed[] = { "workspace", "copy", FLAGS_OF_ONE_RUN, NULL };

static const struct usage usage = {
	"usage: hutch options [NAME] [--json] [--unset OPTION[=VALUE]] [OPTION...]\n\n"
	"Shows the options of a long-lived VM, or changes them for its next start. An option that\n"
	"can be repeated is added, and any other replaces its old value.\n\n"
	"      --unset OPTION[=VALUE]          take an option away, or only that value of it\n"
	"      --json                          show them as JSON\n\n",
	"--image, --devcontainer, --disk and --setup take effect at the next reset.\n\n"
	"  hutch options dev\n"
	"  hutch options dev --docker --memory 8G --unset allow=@apt\n",
	(const char *const[]){ "--json", "--unset", NULL },
	.leaves_out = fixed,
};

struct wish {
	const char *name; /* or NULL */
	bool as_json;
	struct strings options, unset;
};

static void read_wish(struct wish *wish, char **arguments)
{
	struct strings operands = flags_parse(&usage, arguments, &wish->options);

	for (char **word = operands.items; word && *word; word++) {
		if (equal(*word, "--json"))
			wish->as_json = true;
		else if (equal(*word, "--unset") && word[1])
			strings_add(&wish->unset, *++word);
		else if (**word != '-' && !wish->name)
			wish->name = *word;
		else
			die("cannot tell what to do with '%s'; see 'hutch options --help'", *word);
	}
}

static bool names_key(const struct strings *options, const char *key)
{
	for (size_t i = 0; i < options->count; i++)
		if (equal(options->items[i], key) || option_value(options->items[i], key))
			return true;
	return false;
}

static bool changes(const struct wish *wish, const char *key)
{
	return names_key(&wish->options, key) || names_key(&wish->unset, key);
}

/* Each is stored as --KEY=VALUE. */
static const char *bare(const json_t *option)
{
	return after_prefix(json_string_value(option) ?: "", "--") ?: "";
}

static void unset(json_t *stored, const char *what, const char *name)
{
	size_t before = json_array_size(stored);

	for (size_t i = before; i-- > 0;) {
		const char *option = bare(json_array_get(stored, i));

		if (strchr(what, '=') ? equal(option, what) : option_value(option, what) != NULL)
			json_array_remove(stored, i);
	}
	if (json_array_size(stored) == before)
		die("%s has no option --%s; 'hutch options %s' shows those that it has", name, what,
		    name);
}

/* The old values that they replace go first: they may no longer be valid. */
static void set(json_t *stored, const struct strings *options)
{
	for (size_t i = json_array_size(stored); i-- > 0;) {
		const char *option = bare(json_array_get(stored, i));
		AUTO_FREE char *key = xstrndup(option, strcspn(option, "="));
		const struct setting *setting = setting_nearest(settings, key);

		if (setting && !(setting->flags & (SETTING_LIST | SETTING_ADDS)) &&
		    names_key(options, key))
			json_array_remove(stored, i);
	}
	for (size_t i = 0; i < options->count; i++)
		if (json_array_append_new(stored, json_sprintf("--%s", options->items[i])) < 0)
			die("'%s' is not UTF-8, and so cannot be stored", options->items[i]);
}

static void tell_effect(const struct wish *wish, const char *name)
{
	static const char *const of_disk[] = { "image", "devcontainer", "disk", "setup" };

	FOR_EACH(key, of_disk)
		if (changes(wish, *key))
			say("--%s takes effect at the next reset; 'hutch reset %s' makes a new "
			    "disk now",
			    *key, name);
	if (vms_is_held(name))
		say("%s runs with its old options until 'hutch stop %s'", name, name);
}

/* Returns the new record. It is checked as a start would check it, before it is stored. */
static json_t *change(const struct wish *wish, const char *name, json_t *record)
{
	json_t *stored = json_object_get(record, "options");

	for (const char *const *key = fixed; *key; key++)
		if (changes(wish, *key))
			die("--%s cannot be changed for a VM; see 'hutch create --help'", *key);
	for (size_t i = 0; i < wish->unset.count; i++)
		unset(stored, wish->unset.items[i], name);
	set(stored, &wish->options);

	const struct policy *policy = &lifecycle_configure(name, record)->policy;
	json_t *changed = vm_record_make(policy);

	if (changes(wish, "setup"))
		vm_record_keep_script(name, policy);
	vm_store_write(name, "vm.json", changed);
	tell_effect(wish, name);
	return changed;
}

static void print_option(const char *option)
{
	AUTO_FREE char *key = xstrndup(option, strcspn(option, "="));
	const struct setting *setting = setting_nearest(settings, key);
	const char *value = option_value(option, key) ?: "";
	bool is_switch = setting && !setting->value;
	AUTO_FREE char *word = text_quote(value);
	AUTO_FREE char *line = is_switch && equal(value, "yes")
				       ? xformat("--%s", key)
				       : xformat("--%s%c%s", key, is_switch ? '=' : ' ', word);
	AUTO_JSON *escaped = json_escaped(line);

	puts(json_string_value(escaped));
}

static void print_record(json_t *record, const char *name, bool as_json)
{
	AUTO_FREE char *workspace = xformat("workspace=%s", json_get_text(record, "workspace"));
	const json_t *option;
	size_t i;

	if (as_json) {
		json_object_set_new(record, "name", json_string(name));
		json_print(record);
		return;
	}
	print_option(workspace);
	json_array_foreach(json_object_get(record, "options"), i, option)
		print_option(bare(option));
}

int options_main(char **arguments)
{
	struct wish wish = {};
	AUTO_FREE char *name = NULL;
	AUTO_CLOSE int lock = -1;

	read_wish(&wish, arguments);
	insist(names_find_long_lived(wish.name, NAMES_GUESS, &name));

	bool is_change = wish.options.count + wish.unset.count > 0;

	if (is_change)
		insist(vms_lock(name, &lock));
	if (is_change && !equal(name, wish.name ?: ""))
		say("changing %s", name);

	AUTO_JSON *record = vm_store_read(name, "vm.json");
	AUTO_JSON *changed = is_change ? change(&wish, name, record) : NULL;

	print_record(changed ?: record, name, wish.as_json);
	return EXIT_SUCCESS;
}
