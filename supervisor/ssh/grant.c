#include "supervisor/ssh/grant.h"

#include "base/base64.h"
#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/guest_config.h"

static bool add_key(struct ssh_keys *keys, const char *text, const char *endpoint)
{
	struct ssh_key key = {};

	if (!base64_decode(text, &key.blob) || key.blob.size < 16) {
		buffer_free(&key.blob);
		return false;
	}
	key.endpoint = endpoint ? xstrdup(endpoint) : NULL;
	keys->items = xresize(keys->items, keys->count + 1, sizeof(key));
	keys->items[keys->count++] = key;
	return true;
}

/* Given a private key's name it reads the public one beside it, and never the private one. */
static void add_own_key(struct ssh_grant *grant, const struct strings *writable, const char *given)
{
	AUTO_FREE char *path = xformat(ends_with(given, ".pub") ? "%s" : "%s.pub", given);
	AUTO_BUFFER struct buffer content = {};
	AUTO_STRINGS struct strings words = {};

	if (path_is_exposed(writable, path))
		die("the task could rewrite the key file %s; move it out of the workspace", path);
	if (!read_file(path, MIB, &content))
		die("cannot read the public key %s: %m; 'ssh-add -L' prints the agent's", path);
	strings_add_split(&words, content.data, " \t\r\n");
	if (words.count < 2 || !add_key(&grant->own, words.items[1], NULL))
		die("%s is not an OpenSSH public key; 'ssh-add -L' prints the agent's", path);
}

/* ssh-keygen does the search, since names in these files may be hashed or be patterns. */
static void search_known_hosts(const struct strings *writable, char *name, struct strings *lines)
{
	AUTO_FREE char *program = program_find(writable, "ssh-keygen"), *home = folder_home();
	AUTO_FREE char *own = xformat("%s/.ssh/known_hosts", home);
	char *const files[] = { own, "/etc/ssh/ssh_known_hosts" };

	if (!program)
		die("--ssh-host needs ssh-keygen; install openssh-client");
	FOR_EACH(file, files) {
		char *const argv[] = { program, "-F", name, "-f", *file, NULL };
		AUTO_BUFFER struct buffer output = {};

		if (!path_is_exposed(writable, *file) &&
		    program_run(argv, (char *[]){ NULL }, -1, false, &output))
			strings_add_split(lines, output.data, "\n");
	}
}

static bool is_revoked(const struct strings *lines, const char *key)
{
	for (size_t i = 0; i < lines->count; i++)
		if (after_prefix(lines->items[i], "@revoked") && strstr(lines->items[i], key))
			return true;
	return false;
}

static void add_host(struct ssh_grant *grant, const struct strings *writable,
		     const struct rule *rule, struct buffer *known_hosts)
{
	char host[HOST_NAME_SIZE];
	AUTO_STRINGS struct strings lines = {};
	size_t before = grant->hosts.count;

	memcpy(host, rule->name, sizeof(host));
	if (rule->kind == RULE_NETWORK)
		address_format(&rule->address, host);

	AUTO_FREE char *name = xformat(rule->port == PORT_SSH ? "%s" : "[%s]:%u", host, rule->port);
	AUTO_FREE char *endpoint = rule_format(rule);

	search_known_hosts(writable, name, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		AUTO_STRINGS struct strings words = {};

		strings_add_split(&words, lines.items[i], " \t");
		if (words.count < 3 || strchr("#@", *words.items[0]) ||
		    is_revoked(&lines, words.items[2]) ||
		    !add_key(&grant->hosts, words.items[2], endpoint))
			continue;

		AUTO_FREE char *line = xformat("%s %s %s\n", name, words.items[1], words.items[2]);

		buffer_append(known_hosts, line, strlen(line));
	}
	if (grant->hosts.count == before)
		die("~/.ssh/known_hosts has no key for %s; connect to it once with ssh on the host",
		    name);
}

void ssh_grant_prepare(struct ssh_grant *grant, const struct policy *policy, struct channel *config)
{
	AUTO_BUFFER struct buffer known_hosts = {};

	*grant = (struct ssh_grant){};
	if (policy->ssh_hosts.count == 0 && policy->ssh_keys.count == 0)
		return;
	if (policy->ssh_hosts.count == 0 || policy->ssh_keys.count == 0)
		die("--ssh-host and --ssh-key go together: name both the hosts and the keys");
	grant->socket = getenv("SSH_AUTH_SOCK");
	if (!grant->socket || access(grant->socket, W_OK) < 0 ||
	    path_is_exposed(&policy->writable, grant->socket))
		die("SSH_AUTH_SOCK leads to no agent outside the workspace; start ssh-agent, and "
		    "add the key with ssh-add");
	for (size_t i = 0; i < policy->ssh_keys.count; i++)
		add_own_key(grant, &policy->writable, policy->ssh_keys.items[i]);
	FOR_EACH_RULE(rule, &policy->ssh_hosts)
		add_host(grant, &policy->writable, rule, &known_hosts);
	guest_config_put_pair(config, GUEST_FILE, "/etc/ssh/ssh_known_hosts", known_hosts.data);
	channel_put_text(config, GUEST_VARIABLE, "SSH_AUTH_SOCK=" GUEST_SSH_AGENT_SOCKET);
}
