#include "supervisor/guest_environment.h"

#include "protocol/task/preferences.h"
#include "protocol/task/terminal.h"
#include "protocol/vms.h"
#include "supervisor/guest_config.h"
#include "supervisor/guest_preferences.h"

static const char *const base_environment[] = {
	"PATH=" GUEST_HOME
	"/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"HOME=" GUEST_HOME,
	"USER=" GUEST_USER,
	"LOGNAME=" GUEST_USER,
};

static void put_preferences(struct channel *config, const struct strings *writable)
{
	AUTO_STRINGS struct strings preferences = {};

	preferences_collect(&preferences);
	guest_preferences_describe(config, &preferences, writable);
	guest_preferences_describe_system(config, writable);
}

/* For the shell's prompt, which would cut it at a dot. Nor can it then hide a name in the DNS. */
static void put_host_name(struct channel *config, const char *name)
{
	AUTO_FREE char *label = xstrdup(name);

	for (char *c = label; (c = strpbrk(c, "._"));)
		*c = '-';
	channel_put_text(config, GUEST_HOST_NAME, label);
}

/* The image's PATH wins, but its idea of the user does not. */
void guest_environment_describe(struct channel *config, const struct boot *boot)
{
	const struct strings *own = &boot->image.environment;
	const char *name = boot->policy.name ?: boot->name;
	AUTO_STRINGS struct strings terminal = {};

	/* husky would try to install git hooks, and fail the npm install that it is part of. */
	if (!(boot->policy.protection.lifted & BIT(LIFT_HUSKY)))
		guest_config_put_variable(config, "HUSKY", "0");
	FOR_EACH(variable, base_environment)
		channel_put_text(config, GUEST_VARIABLE, *variable);
	for (size_t i = 0; i < own->count; i++)
		if (!after_prefix(own->items[i], "HOME=") && !after_prefix(own->items[i], "USER="))
			channel_put_text(config, GUEST_VARIABLE, own->items[i]);
	terminal_add_variables(&terminal);
	for (size_t i = 0; i < terminal.count; i++)
		channel_put_text(config, GUEST_VARIABLE, terminal.items[i]);
	/* What a step makes is kept, and must not depend on the shell that happened to start it. */
	if (!boot->is_step)
		put_preferences(config, &boot->policy.writable);
	if (name && vms_is_name(name) && (!boot->is_step || boot->disk))
		put_host_name(config, name);
}
