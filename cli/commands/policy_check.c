/* hutch policy check: one decision, with the rule behind it, and no VM. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "policy/outside.h"
#include "policy/request.h"
#include "policy/settings.h"
#include "protocol/folders.h"
#include "supervisor/shares.h"
#include "supervisor/writes.h"
#include "workspace/path_rules.h"
#include "workspace/probe.h"

static const struct usage usage = {
	"usage: hutch policy check [OPTION...] HOST[:PORT] | [METHOD] URL | [read|write] PATH\n\n"
	"Tells whether a task with these options could do that, and which rule decides.\n"
	"A PATH alone is checked for writing in the workspace, and for reading elsewhere.\n",
	"The exit status is 0 if it is allowed, 1 if it is denied, and 125 after a mistake.\n\n"
	"  hutch policy check --allow @github POST https://api.github.com/gists\n"
	"  hutch policy check ./CLAUDE.md\n",
	(const char *const[]){ NULL },
	.lists = (const char *const[]){ "workspace", "policy",	  "profile",   "read",
					"write",     "dotfile",	  "deny-read", "protect",
					"hide",	     "read-only", "unprotect", "no-outer-git",
					"allow",     "deny",	  "secret",    "ssh-host",
					"host-port", "resolve",	  "ask",       "agent",
					"sign-in",   NULL },
};

/* Returns the exit status. */
static int conclude(bool allowed, const char *subject, const char *reason)
{
	AUTO_FREE char *line =
		xformat("%s %s: %s", allowed ? "allowed" : "denied", subject, reason);
	char escaped[4 * PATH_MAX];

	text_escape(escaped, sizeof(escaped), line);
	puts(escaped);
	return !allowed;
}

static int conclude_by(bool allowed, const char *subject, const struct entry *entry,
		       const char *note)
{
	static const char *const authors[] = {
		[AUTHOR_USER] = "",
		[AUTHOR_ADMINISTRATOR] = "the administrator's ",
		[AUTHOR_REPOSITORY] = "the repository's ",
	};
	AUTO_FREE char *reason = xformat("%s%s = %s (%s)%s", authors[entry->author],
					 entry->setting->name, entry->value, entry->place, note);

	return conclude(allowed, subject, reason);
}

static int conclude_unlisted(const char *subject, bool askable)
{
	return conclude(false, subject,
			askable ? "no rule allows it, so you would be asked"
				: "no rule allows it, and the default is to deny");
}

/* A name's own addresses are known only when the task connects. */
static struct decision decide_destination(const struct rules *rules,
					  const struct question *question)
{
	struct decision decision = rules_decide(rules, question), address = decision;
	const struct rule *route =
		question->name ? rules_find_resolve(rules, question->name, question->port) : NULL;

	if (route)
		address = rules_decide_connect(rules, decision.verdict, &route->address,
					       route->resolved_port, ADDRESS_PUBLIC);
	else if (!question->name)
		address = rules_decide_connect(rules, decision.verdict, &question->address,
					       question->port, address_scope(&question->address));
	return verdict_allows(decision.verdict) && !verdict_allows(address.verdict) ? address
										    : decision;
}

static int check_destination(const struct policy *policy, const struct rule *place, uint16_t port,
			     const char *method, const char *path)
{
	const struct question question = { place->kind == RULE_NAME ? place->name : NULL,
					   place->address, place->port ?: port, method, path };
	struct decision decision = decide_destination(&policy->rules, &question);
	struct rule shown = *place;

	shown.port = question.port;

	AUTO_FREE char *endpoint = rule_format(&shown);
	AUTO_FREE char *subject =
		method ? xformat("%s %s%s", method, endpoint, *path ? path : "/") : NULL;
	const struct rule *rule = decision.rule;
	const char *note = rule && rule->action == RULE_BOUND ? ", and nothing else" : "";

	if (!rule)
		return conclude_unlisted(subject ?: endpoint, policy->ask && !method);
	if (!method && decision.inspect)
		note = "; each request is decided, so check a URL";
	return conclude_by(verdict_allows(decision.verdict), subject ?: endpoint,
			   &policy->entries[rule->entry], note);
}

static int check_host(const struct policy *policy, const char *text)
{
	struct rule place;

	if (rule_parse(text, RULE_ALLOW, &place) || *place.methods ||
	    (place.kind != RULE_NAME && place.prefix != ADDRESS_BITS))
		die("'%s' is not one host; write HOST[:PORT], a URL, or a path that starts with ./",
		    text);
	return check_destination(policy, &place, PORT_HTTPS, NULL, NULL);
}

static int check_url(const struct policy *policy, const char *given_method, const char *url)
{
	const char *rest = strstr(url, "://") + strlen("://");
	const char *tail = rest + strcspn(rest, "/?#");
	AUTO_FREE char *target =
		xformat("%s%.*s", *tail == '/' ? "" : "/", (int)strcspn(tail, "#"), tail);
	AUTO_FREE char *sample = xformat("%s example.com", given_method);
	AUTO_REQUEST_PATH path = {};
	struct rule place, method;
	const char *problem = rule_parse_url(url, &place);

	if (problem)
		die("cannot check '%s': %s", url, problem);
	if (rule_parse(sample, RULE_ALLOW, &method) || strpbrk(method.methods, "*|"))
		die("'%s' is not one method, such as GET or POST", given_method);
	problem = request_path_parse(target, &path);
	if (problem)
		return conclude(false, url, problem);
	return check_destination(policy, &place,
				 after_prefix(url, "https") ? PORT_HTTPS : PORT_HTTP,
				 method.methods, path.decoded);
}

/* The first entry that alone would hide the path or, for `writing`, protect it. */
static const struct entry *find_pattern(const struct policy *policy, const struct sharing *sharing,
					const struct share *share, const char *path, bool writing)
{
	AUTO_FREE struct sharing *alone = memcpy(xalloc(sizeof(*alone)), sharing, sizeof(*alone));
	struct path_rules rules = { .sharing = alone };

	FOR_EACH_ENTRY(entry, policy) {
		AUTO_POLICY single;

		policy_init(&single);
		if (!equal(entry->setting->section ?: "", "workspace"))
			continue;
		single.workspace = xstrdup(policy->workspace);
		free(policy_apply(&single, entry->setting, entry->value,
				  &(struct origin){ AUTHOR_USER }));
		strings_add_all(&single.writes, &policy->writes);
		strings_add_all(&single.writable, &policy->writable);
		writes_extend_patterns(&single);
		alone->protection = single.protection;

		struct path_info info = path_rules_lookup(&rules, share, path);

		if (info.hidden || (writing && info.zone == ZONE_USER))
			return entry;
	}
	return NULL;
}

static int check_inside(const struct policy *policy, const struct sharing *sharing,
			const char *subject, const char *path, bool writing)
{
	if (writing && policy->protection.read_only)
		return conclude_by(false, subject, policy_find_entry(policy, "read-only"), "");

	struct probe_answer answer = probe_ask(sharing, path, writing);
	AUTO_FREE char *reason = answer.reason;

	return conclude(answer.allowed, subject, reason);
}

static int conclude_shared(const struct policy *policy, const struct share *share,
			   const char *subject)
{
	AUTO_FREE char *home = folder_home();

	FOR_EACH_ENTRY(entry, policy) {
		bool is_dotfile = entry->setting->apply == setting_dotfile;
		AUTO_FREE char *in_home =
			path_join(home, after_prefix(entry->value, "~/") ?: entry->value);
		AUTO_FREE char *real = path_real(is_dotfile ? in_home : entry->value);

		if ((is_dotfile || entry->setting->apply == setting_read ||
		     entry->setting->apply == setting_write) &&
		    real && equal(real, share->path))
			return conclude_by(true, subject, entry, "");
	}
	return conclude(true, subject, "it is shared, read-only");
}

/* `access` is "read", "write", or NULL for what the place is shared for. */
static int check_path(struct policy *policy, const char *access, const char *given)
{
	AUTO_FREE struct sharing *sharing = xalloc(sizeof(*sharing));
	AUTO_FREE char *path = path_real(given);
	struct channel unused = {};

	if (!path)
		die("%s leads nowhere: its symlinks loop", given);
	policy->quiet = true;
	shares_plan(policy, sharing, &unused);

	const struct share *share = sharing_find_writable(sharing, path);
	bool inside = share, writing = access ? equal(access, "write") : inside;
	AUTO_FREE char *subject = xformat("%s %s", writing ? "write" : "read", path);

	for (size_t i = 0; !share && i < sharing->count; i++)
		share = path_beneath(sharing->shares[i].path, path) ? &sharing->shares[i] : NULL;

	const struct entry *denial = share ? find_pattern(policy, sharing, share, path, writing)
					   : outside_find_denial(policy, path, false);

	if (denial)
		return conclude_by(false, subject, denial, "");
	if (inside)
		return check_inside(policy, sharing, subject, path, writing);
	if (writing)
		return conclude(false, subject,
				share ? "it is shared read-only"
				      : "it is outside the workspace, and no --write names it");
	if (share)
		return conclude_shared(policy, share, subject);
	return conclude_unlisted(subject,
				 policy->ask && !outside_why_unaskable(policy, sharing, path));
}

/* CLAUDE.md is a valid name for a host, too. */
static bool looks_like_path(const char *text)
{
	return *text == '.' || strchr(text, '/') || lstat(text, &(struct stat){}) == 0 ||
	       zone_is_protected(zone_step(ZONE_OPEN, text, 0));
}

int policy_check_main(char **arguments)
{
	struct npm_settings npm = {};
	struct policy policy;
	struct strings operands = flags_configure(&policy, &npm, &usage, arguments);

	/* 'GET URL' may come as one word, as it does in a rule. */
	if (operands.count == 1 && strstr(operands.items[0], " http"))
		strings_add_split(&operands, operands.items[--operands.count], " ");
	if (operands.count == 0 || operands.count > 2)
		die("name one thing to check: HOST[:PORT], [METHOD] URL or [read|write] PATH");

	const char *verb = operands.count == 2 ? operands.items[0] : NULL;
	const char *subject = operands.items[operands.count - 1];

	if (strstr(subject, "://"))
		return check_url(&policy, verb ?: "GET", subject);
	if (verb && !equal(verb, "read") && !equal(verb, "write"))
		die("write read or write before a path, or a method before a URL with its "
		    "https://");
	if (verb || looks_like_path(subject))
		return check_path(&policy, verb, subject);
	return check_host(&policy, subject);
}
