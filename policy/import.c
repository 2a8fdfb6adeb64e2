#include "policy/import.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/credentials.h"
#include "policy/ini.h"
#include "policy/outside.h"
#include "policy/settings.h"
#include "protocol/folders.h"

#define OUTDATED "an outdated key, which Claude Code has replaced with 'permissions' and 'sandbox'"

struct import {
	struct strings network, workspace, notes, omissions;
	json_t *seen;	      /* has each line of those first two as a key */
	struct policy *whole; /* all those lines */
	struct strings reads; /* that wait for the last denial: a key, an item and a path in turn */
	const char *own_folder; /* see import_settings */
	const char *key;	/* that is being read */
	const char *item;
	char *problem;
};

enum effect {
	EFFECT_ALLOW,
	EFFECT_DENY,
};

static void comment(struct strings *list, const struct import *import, const char *text)
{
	AUTO_FREE char *line =
		import->item ? xformat("%.200s: %.300s: %s", import->key, import->item, text)
			     : xformat("%.200s: %s", import->key, text);
	char escaped[4 * KIB];

	text_escape(escaped, sizeof(escaped), line);
	strings_add_format(list, "#   %s", escaped);
}

static void note(struct import *import, const char *text)
{
	comment(&import->notes, import, text);
}

static void omit(struct import *import, const char *why)
{
	comment(&import->omissions, import, why);
}

/* Takes `problem` over. The first one counts. */
static void fail(struct import *import, char *problem)
{
	AUTO_FREE char *cause = problem;

	if (cause && !import->problem)
		import->problem = xformat(" %s: %s", import->key, cause);
}

static char *expand_home(const char *path)
{
	AUTO_FREE char *home = folder_home();

	return *path == '~' ? xformat("%s%s", home, path + 1) : xstrdup(path);
}

/* Each line is tried on a policy first, and is one that the reader takes as it stands. */
static void put(struct import *import, const char *name, const char *value)
{
	const struct setting *setting = setting_nearest(settings, name);
	const struct origin origin = { AUTHOR_USER };
	AUTO_FREE char *line = xformat("%s = %s", name, value), *problem = NULL;
	AUTO_FREE char *meant = setting->flags & SETTING_PATH ? expand_home(value) : xstrdup(value);
	char escaped[4 * KIB];
	AUTO_POLICY trial;

	policy_init(&trial);
	text_escape(escaped, sizeof(escaped), line);
	if (!equal(escaped, line) || strpbrk(value, ",\"'") || strstr(line, " #") ||
	    strstr(line, " ;"))
		problem = xstrdup("it has a character that needs writing by hand");
	else
		problem = policy_apply(&trial, setting, meant, &origin);
	if (problem) {
		omit(import, problem);
	} else if (!import->problem && !json_object_get(import->seen, line)) {
		json_object_set_new_nocheck(import->seen, line, json_null());
		fail(import, policy_apply(import->whole, setting, meant, &origin));
		strings_add(equal(setting->section, "network") ? &import->network
							       : &import->workspace,
			    line);
	}
}

/* NULL if a run would take it, and otherwise why not, to be freed. */
static char *why_not_read(const struct import *import, const char *given)
{
	AUTO_FREE char *path = expand_home(given), *real = realpath(path, NULL);
	const char *problem = outside_why_unshareable(path), *credential;

	if (problem)
		return xformat("this host cannot share it: %s", problem);

	const struct entry *denial = outside_find_denial(import->whole, real, false)
					     ?: outside_find_denial(import->whole, real, true);

	if (denial)
		return xformat("it overlaps the denied %s, and a denial always wins; to share it, "
			       "drop or narrow that deny-read",
			       denial->value);
	if (credentials_find(real, &credential) == CREDENTIAL_CERTAIN)
		return xformat("it would show the credentials in ~/%s", credential);
	if (outside_overlaps_hutch(real))
		return xstrdup("it would show hutch's own policy or state");
	return import->whole->reads.count == READ_SHARE_LIMIT &&
			       !strings_have(&import->whole->reads, path)
		       ? xstrdup("there can be at most 16 of read")
		       : NULL;
}

static void put_reads(struct import *import)
{
	for (size_t i = 0; i < import->reads.count; i += 3) {
		AUTO_FREE char *problem = why_not_read(import, import->reads.items[i + 2]);

		import->key = import->reads.items[i];
		import->item = import->reads.items[i + 1];
		if (problem)
			omit(import, problem);
		else
			put(import, "read", import->reads.items[i + 2]);
	}
	strings_free(&import->reads);
}

static void take_domain(struct import *import, const char *domain, enum effect effect)
{
	if (equal(domain, "*") && effect == EFFECT_DENY)
		note(import, "taken as the default deny, which hutch always has; the allowed hosts "
			     "stay allowed");
	else if (equal(domain, "*"))
		omit(import,
		     "hutch allows only what is listed; see --ask and 'hutch log --suggest'");
	else if (equal(domain, "localhost") || after_prefix(domain, "localhost:") ||
		 after_prefix(domain, "127.0.0.1"))
		omit(import, "the guest has its own; host-port allows one port of the host");
	else if (*domain == '@' || strchr(domain, ' '))
		omit(import, "it is not a domain");
	else
		put(import, effect == EFFECT_DENY ? "deny" : "allow", domain);
}

/* Without a final slash or slash-stars, which mean what the folder alone does. */
static char *trim_path(const char *path)
{
	char *copy = xstrdup(path);

	if (ends_with(copy, "/**"))
		copy[strlen(copy) - strlen("**")] = '\0';
	if (ends_with(copy, "/") && copy[1])
		copy[strlen(copy) - 1] = '\0';
	return copy;
}

static void take_inside(struct import *import, const char *pattern, bool writing,
			enum effect effect)
{
	bool whole =
		!*pattern || equal(pattern, ".") || equal(pattern, "/") || equal(pattern, "**");
	AUTO_BUFFER struct buffer escaped = {};

	for (const char *c = after_prefix(pattern, "**/") && !strchr(pattern + 3, '/') ? pattern + 3
										       : pattern;
	     *c; c++) {
		buffer_append(&escaped, "\\", *c == ' ');
		buffer_append(&escaped, c, 1);
	}
	if (effect == EFFECT_ALLOW)
		note(import,
		     "needs no rule: the workspace is shared, but for what is protected or hidden");
	else if (whole && writing)
		put(import, "read-only", "yes");
	else
		put(import, writing ? "protect" : "hide",
		    whole || !escaped.data ? "*" : escaped.data);
}

static bool holds_home(const char *given)
{
	AUTO_FREE char *path = expand_home(given), *real = path_real(path);
	AUTO_FREE char *home = folder_home(), *real_home = path_real(home);

	return real && real_home && path_beneath(real, real_home);
}

static void take_outside(struct import *import, const char *path, bool writing, enum effect effect)
{
	const char *anywhere = after_prefix(path, "/**/") ?: after_prefix(path, "~/**/");
	bool everything = holds_home(path) || equal(path, "/home") || equal(path, "/Users");

	if (*path == '~' && path[1] && path[1] != '/')
		omit(import, "write it as a path from / or ~/");
	else if (effect == EFFECT_DENY && anywhere && !strchr(anywhere, '/'))
		take_inside(import, anywhere, writing, effect);
	else if (writing && effect == EFFECT_ALLOW)
		omit(import, "the guest has a disk of its own; to have it write the host's folder, "
			     "add a write");
	else if (writing)
		note(import,
		     "needs no rule outside the workspace; if it is inside, add a protect for it");
	else if (effect == EFFECT_DENY && everything)
		note(import,
		     "needs no rule: nothing outside the workspace is read unless it is listed");
	else if (strpbrk(path, "*?") || everything)
		omit(import, "outside the workspace hutch takes single files and folders");
	else if (effect == EFFECT_DENY)
		put(import, "deny-read", path);
	else
		strings_add_all(&import->reads,
				&(struct strings){ (char *[]){ (char *)import->key,
							       (char *)import->item, (char *)path },
						   3 });
}

static void take_beside_settings(struct import *import, const char *inside, bool writing,
				 enum effect effect)
{
	AUTO_FREE char *rest = path_join("/", inside);
	AUTO_FREE char *path = xformat("%s%s", import->own_folder, rest[1] ? rest : "");
	AUTO_FREE char *text = xformat(
		"in your own settings it starts at %s, and not at the project", import->own_folder);

	note(import, text);
	if (effect == EFFECT_ALLOW && !rest[1])
		omit(import, "the agent has a folder of its own in the guest; see my-instructions");
	else
		take_outside(import, path, writing, effect);
}

/*
 * In the sandbox's lists a single slash is the host's root, and a relative path starts where the
 * settings belong. In permissions the slash does that, and a relative path starts at the project.
 */
static void take_path(struct import *import, const char *given, bool writing, enum effect effect,
		      bool is_permission)
{
	bool doubled = after_prefix(given, "//");
	AUTO_FREE char *path = trim_path(given + doubled);
	bool anchored = after_prefix(path, "./");

	if (doubled || *path == '~' || (*path == '/' && !is_permission))
		take_outside(import, path, writing, effect);
	else if (after_prefix(path, ".."))
		omit(import, "write it as a path from / or ~");
	else if (import->own_folder && (*path == '/' || !is_permission) &&
		 !after_prefix(path, "**"))
		take_beside_settings(import, path, writing, effect);
	else
		take_inside(import, path + anchored, writing, effect);
}

static void take_permission(struct import *import, const char *rule, enum effect effect)
{
	size_t length = strcspn(rule, "(");
	AUTO_FREE char *tool = xstrndup(rule, length);
	AUTO_FREE char *inner = rule[length] && ends_with(rule, ")")
					? xstrndup(rule + length + 1, strlen(rule) - length - 2)
					: NULL;
	const char *argument = inner ? text_trim(inner) : NULL;
	const char *domain = argument ? after_prefix(argument, "domain:") : "*";
	bool writing = equal(tool, "Edit") || equal(tool, "Write") || equal(tool, "MultiEdit");

	if (rule[length] && !inner)
		omit(import, "its bracket is not closed");
	else if (equal(tool, "WebFetch") && domain)
		take_domain(import, domain, effect);
	else if (equal(tool, "WebFetch"))
		omit(import, "write it as WebFetch(domain:example.com)");
	else if (writing || equal(tool, "Read"))
		take_path(import, argument ?: ".", writing, effect, true);
	else
		omit(import, "hutch limits what a task can reach, not its tools; keep this in the "
			     "agent's settings");
}

static void take_read(struct import *import, const char *path, enum effect effect)
{
	take_path(import, path, false, effect, false);
}

static void take_write(struct import *import, const char *path, enum effect effect)
{
	take_path(import, path, true, effect, false);
}

static void take_credential_file(struct import *import, const json_t *file,
				 const json_t *all UNUSED)
{
	if (equal(json_get_text(file, "mode"), "mask"))
		note(import,
		     "denied instead; a [secret] section with this file lets the task use it");
	take_read(import, import->item, EFFECT_DENY);
}

static bool is_denied(const json_t *variables, const char *name)
{
	const json_t *variable;
	size_t i;

	json_array_foreach(variables, i, variable)
		if (equal(json_get_text(variable, "name"), name) &&
		    !equal(json_get_text(variable, "mode"), "mask"))
			return true;
	return false;
}

static void take_credential_variable(struct import *import, const json_t *variable,
				     const json_t *all)
{
	const json_t *hosts = json_object_get(variable, "injectHosts"), *host;
	size_t i;

	if (import->item[text_variable_length(import->item)]) {
		omit(import, "it is not the name of a variable");
		return;
	}
	if (is_denied(all, import->item)) {
		note(import, "needs no rule: the task gets only the variables that are listed");
		return;
	}
	if (json_array_size(hosts) == 0 || json_object_get(variable, "extract")) {
		omit(import, "a secret is a whole value, for named hosts: secret = NAME@HOST");
		return;
	}
	json_array_foreach(hosts, i, host) {
		AUTO_FREE char *value =
			xformat("%s@%s", import->item, json_string_value(host) ?: "");
		AUTO_FREE char *advice = xformat("it is not set here, which would stop each run; "
						 "once it is: secret = %.300s",
						 value);

		if (*(getenv(import->item) ?: ""))
			put(import, "secret", value);
		else
			omit(import, advice);
	}
}

/* sandbox-runtime has at its top what Claude Code has under "sandbox". */
static const struct {
	const char *key;
	void (*take)(struct import *import, const char *item, enum effect effect);
	enum effect effect;
	const char *omission; /* if it is not taken */
	/* For a list of objects, each of which has its name in that field. */
	void (*take_object)(struct import *import, const json_t *object, const json_t *list);
	const char *field;
} keys[] = {
	{ "credentials.files", .take_object = take_credential_file, .field = "path" },
	{ "credentials.envVars", .take_object = take_credential_variable, .field = "name" },
	{ "network.allowedDomains", take_domain, EFFECT_ALLOW },
	{ "network.deniedDomains", take_domain, EFFECT_DENY },
	{ "filesystem.allowRead", take_read, EFFECT_ALLOW },
	{ "filesystem.denyRead", take_read, EFFECT_DENY },
	{ "filesystem.allowWrite", take_write, EFFECT_ALLOW },
	{ "filesystem.denyWrite", take_write, EFFECT_DENY },
	{ "permissions.allow", take_permission, EFFECT_ALLOW },
	{ "permissions.deny", take_permission, EFFECT_DENY },
	{ "permissions.ask", .omission = "--ask asks about all that is not listed" },
	{ "permissions.additionalDirectories",
	  .omission = "add a read for it, or a write to have the task change it" },
	{ "network.allowLocalBinding",
	  .omission = "the guest may always listen; 'publish' reaches it from the host" },
	{ "network.allowUnixSockets",
	  .omission = "no socket of the host is shared; see ssh-host for the agent" },
	{ "excludedCommands", .omission = "every command runs in the VM" },
};

static void take_list(struct import *import, const json_t *list, typeof(&keys[0]) key)
{
	const json_t *item;
	size_t i;

	if (!json_is_array(list) && !key->omission)
		fail(import, xformat("it must be a list of %s, in [ ]",
				     key->field ? "objects" : "strings"));
	if (!json_is_array(list))
		omit(import, key->omission ?: "");
	json_array_foreach(list, i, item) {
		AUTO_FREE char *text = xstrdup(key->field ? json_get_text(item, key->field)
							  : json_string_value(item) ?: "");

		import->item = text_trim(text);
		if (!*import->item && key->field)
			fail(import, xformat("item %zu has no \"%s\"", i + 1, key->field));
		else if (!*import->item)
			fail(import, xformat("item %zu is empty, or not a string", i + 1));
		else if (key->take_object)
			key->take_object(import, item, list);
		else if (key->take)
			key->take(import, import->item, key->effect);
		else
			omit(import, key->omission);
	}
	import->item = NULL;
}

/* Returns true for an object whose keys are to be taken in turn. */
static bool take_key(struct import *import, const char *path, const json_t *value)
{
	const char *name = after_prefix(path, "sandbox.") ?: path, *last = strrchr(path, '.');

	import->key = path;
	last = last ? last + 1 : path;
	FOR_EACH(key, keys)
		if (equal(name, key->key)) {
			take_list(import, value, key);
			return false;
		}
	if (equal(last, "allowedTools") || equal(last, "disallowedTools") ||
	    equal(last, "allowedPaths"))
		omit(import, OUTDATED);
	else if (json_is_object(value) &&
		 (equal(name, "sandbox") || equal(name, "network") || equal(name, "filesystem") ||
		  equal(name, "permissions") || equal(name, "credentials")))
		return true;
	else if (!equal(path, "$schema") && !equal(path, "sandbox.enabled"))
		omit(import, "hutch has no such setting");
	return false;
}

static void take_objects(struct import *import, json_t *root)
{
	json_t *queue = json_pack("[[sO]]", "", root), *value;
	const char *name;

	for (size_t i = 0; i < json_array_size(queue); i++) {
		const json_t *next = json_array_get(queue, i);
		const char *prefix = json_string_value(json_array_get(next, 0));

		json_object_foreach(json_array_get(next, 1), name, value) {
			AUTO_FREE char *path = xformat("%s%s%s", prefix, *prefix ? "." : "", name);

			if (take_key(import, path, value))
				json_array_append_new(queue, json_pack("[sO]", path, value));
		}
	}
	json_decref(queue);
	put_reads(import);
}

static void put_block(struct buffer *out, const char *title, struct strings *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		AUTO_FREE char *text = xformat("%s%s\n", i == 0 ? title : "", lines->items[i]);

		buffer_append(out, text, strlen(text));
	}
	strings_free(lines);
}

char *import_settings(const struct buffer *json, const char *own_folder, struct buffer *policy)
{
	static const char title[] = "# Imported by 'hutch policy import'.\n";
	size_t skipped = after_prefix(json->data, "\xef\xbb\xbf") ? 3 : 0;
	AUTO_JSON *seen = json_object();
	AUTO_POLICY whole;
	struct import import = { .seen = seen, .whole = &whole, .own_folder = own_folder };
	json_error_t error;
	/* Of two lists with one name, either could be the one that was meant. */
	json_t *root = json_loadb(json->data + skipped, json->size - skipped,
				  JSON_REJECT_DUPLICATES, &error);

	policy_init(&whole);
	if (memchr(json->data, '\0', json->size))
		import.problem =
			xstrdup("1: the file has NUL bytes, as UTF-16 does; save it as UTF-8");
	else if (!json->data[skipped + strspn(json->data + skipped, " \t\r\n")])
		import.problem = xstrdup("1: the file is empty");
	else if (!root)
		import.problem = xformat(
			"%d: %s; JSON has plain double quotes, no comments and no final commas",
			error.line, error.text);
	else if (!json_is_object(root))
		import.problem = xstrdup("1: the settings must be an object, in { }");
	else
		take_objects(&import, root);
	json_decref(root);
	buffer_append(policy, title, strlen(title));
	put_block(policy, "\n[network]\n", &import.network);
	put_block(policy, "\n[workspace]\n", &import.workspace);
	put_block(policy, "\n# Notes:\n", &import.notes);
	put_block(policy, "\n# No equivalent:\n", &import.omissions);
	if (!import.problem && policy->size > INI_FILE_LIMIT)
		return xstrdup(" the policy would be larger than 1 MiB, which no file may be");
	return import.problem;
}
