#include "cli/vm_record.h"

#include "base/disk.h"
#include "base/log.h"
#include "policy/settings.h"
#include "protocol/vms.h"
#include "supervisor/boot.h"

static json_t *exact_text(const char *text)
{
	json_t *value = json_string(text);

	if (!value)
		die("'%s' is not UTF-8, and so cannot be stored", text);
	return value;
}

/* Of two that are the same, the later counts. */
static void add_last(json_t *options, json_t *option)
{
	for (size_t i = json_array_size(options); i-- > 0;)
		if (json_equal(json_array_get(options, i), option))
			json_array_remove(options, i);
	json_array_append_new(options, option);
}

/* Each path is made absolute, since a later start comes from anywhere. */
json_t *vm_record_make(const struct policy *policy)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	json_t *options = json_array();

	FOR_EACH_ENTRY(entry, policy) {
		bool relative =
			setting_takes_path(entry->setting, entry->value) && *entry->value != '/';
		AUTO_FREE char *option =
			xformat("--%s=%s%s%s", entry->setting->name, relative ? here ?: "" : "",
				relative ? "/" : "", entry->value);

		if (entry_is_flag(entry) && !equal(entry->setting->name, "workspace"))
			add_last(options, exact_text(option));
	}
	return json_pack("{so so}", "workspace", exact_text(policy->workspace), "options", options);
}

/* It is copied, so that it stays what the user saw, whatever a task does to the original. */
void vm_record_keep_script(const char *name, const struct policy *policy)
{
	AUTO_FREE char *path = vms_path(name, "setup");
	AUTO_BUFFER struct buffer script = {};

	if (policy->setup)
		boot_read_script(policy, &script);
	if (policy->setup ? !disk_replace(path, script.data, script.size) : !disk_remove(path))
		die("cannot write %s: %m", path);
}
