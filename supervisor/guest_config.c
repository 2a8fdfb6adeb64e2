#include "supervisor/guest_config.h"

#include <sys/random.h>
#include <time.h>

#include "base/log.h"
#include "base/text.h"
#include "supervisor/devcontainer.h"
#include "supervisor/guest_environment.h"
#include "supervisor/guest_git.h"
#include "supervisor/guest_npm.h"
#include "supervisor/tools/lend.h"

enum {
	ORDINARY_USER = 1000
};

struct guest_start guest_config_user(void)
{
	return (struct guest_start){ .uid = geteuid() ?: ORDINARY_USER,
				     .gid = getegid() ?: ORDINARY_USER };
}

void guest_config_put_variable(struct channel *config, const char *name, const char *value)
{
	AUTO_FREE char *text = xformat("%s=%s", name, value);

	channel_put_text(config, GUEST_VARIABLE, text);
}

void guest_config_put_pair(struct channel *config, enum guest_message type, const char *first,
			   const char *second)
{
	AUTO_BUFFER struct buffer message = {};

	buffer_append(&message, first, strlen(first) + 1);
	buffer_append(&message, second, strlen(second));
	channel_put(config, type, message.data, message.size);
}

const struct secret *guest_config_find_login(const struct policy *policy, const struct rule *rule,
					     char **place)
{
	const struct secret *secret = &policy->secrets[rule->secret];
	struct rule bare = *rule;

	if (rule->action != RULE_SECRET || *rule->format ||
	    !equal(secret->terms.header, "authorization"))
		return NULL;
	bare.methods[0] = '\0';
	bare.path[strlen(bare.path) - (*bare.path ? strlen("/**") : 0)] = '\0';
	bare.port = bare.port == PORT_HTTPS ? 0 : bare.port;
	*place = rule_format(&bare);
	return strpbrk(*place, "\"\\") ? NULL : secret;
}

void guest_config_put_start(struct channel *config, const struct policy *policy,
			    const json_t *image_start)
{
	const char *user = policy->user ?: policy_find_entry(policy, "root") ? "" : NULL;
	const char *workdir = json_string_value(json_object_get(image_start, "workdir"));

	user = user ?: json_string_value(json_object_get(image_start, "user"));
	if (user)
		channel_put_text(config, GUEST_ACCOUNT, user);
	if (policy->workdir ?: workdir)
		channel_put_text(config, GUEST_WORKDIR, policy->workdir ?: workdir);
}

/* A step is hutch's own task, and a set-up's script runs as any user's would. */
static void put_command(struct channel *config, const struct boot *boot)
{
	const json_t *start = boot->policy.as_image && !boot->is_step ? boot->image.start : NULL;
	const json_t *word;
	size_t i;

	if (boot->policy.no_workspace)
		channel_put_text(config, GUEST_FOLDER, "~");
	if (boot->home_alias)
		channel_put_text(config, GUEST_HOME_ALIAS, boot->home_alias);
	if (!boot->is_step)
		guest_config_put_start(config, &boot->policy, start);
	json_array_foreach(json_object_get(start, "entrypoint"), i, word)
		if (boot->command.count > 0)
			channel_put_text(config, GUEST_ARGUMENT, json_string_value(word) ?: "");
	for (i = 0; i < boot->command.count; i++)
		channel_put_text(config, GUEST_ARGUMENT, boot->command.items[i]);
}

void guest_config_describe(struct guest_config *whole, const struct boot *boot,
			   struct sharing *sharing)
{
	const struct policy *policy = &boot->policy;
	struct channel *config = &whole->messages;

	whole->start = guest_config_user();
	whole->start.as_root = policy->root;
	whole->start.has_docker = policy->docker;
	whole->start.has_ssh_agent = policy->ssh_keys.count > 0;
	whole->start.may_ask = policy->ask;
	guest_environment_describe(config, boot);
	if (policy->devcontainer)
		devcontainer_describe(boot, config);
	tools_lend(policy, sharing, config);
	guest_trust_describe(&whole->trust, boot);
	guest_git_describe(config, policy, sharing);
	guest_npm_describe(config, policy, &boot->npm);
	for (size_t i = 0; i < policy->cache_folders.count; i++)
		channel_put_text(config, GUEST_CACHE, policy->cache_folders.items[i]);
	if (boot->script.data)
		guest_config_put_pair(config, GUEST_FILE, BOOT_SCRIPT_PATH, boot->script.data);
	for (size_t i = 0; i < policy->environment.count; i++)
		channel_put_text(&whole->last, GUEST_VARIABLE, policy->environment.items[i]);
	put_command(&whole->last, boot);
}

void guest_config_send(const struct guest_config *config, const char *authority,
		       struct channel *guest)
{
	struct timespec now;
	char seed[32];

	if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
		die("cannot get random bytes: %m");
	channel_put(guest, GUEST_SEED, seed, sizeof(seed));
	clock_gettime(CLOCK_REALTIME, &now);
	channel_put(guest, GUEST_CLOCK, &now, sizeof(now));
	buffer_append(&guest->output, config->messages.output.data, config->messages.output.size);
	guest_trust_send(&config->trust, authority, guest);
	buffer_append(&guest->output, config->last.output.data, config->last.output.size);
}
