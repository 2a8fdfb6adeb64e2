#include "policy/trifecta.h"

enum {
	NAMED_LIMIT = 5
};

enum opening {
	OPEN_TO_UPLOADS,    /* to somebody's account, repository or form */
	OPEN_BY_MODEL,	    /* a request that is not checked can have it fetch any URL */
	OPEN_TO_SUBDOMAINS, /* anyone can have one, and sees every request to it */
};

static const struct {
	enum opening opening;
	const char *names;
} services[] = {
	{ OPEN_TO_UPLOADS,
	  "github.com api.github.com gist.github.com uploads.github.com gitlab.com bitbucket.org "
	  "codeberg.org huggingface.co ghcr.io registry-1.docker.io quay.io upload.pypi.org "
	  "crates.io rubygems.org s3.amazonaws.com storage.googleapis.com docs.google.com "
	  "script.google.com www.googleapis.com api.dropboxapi.com content.dropboxapi.com "
	  "pastebin.com paste.rs transfer.sh 0x0.st webhook.site ntfy.sh discord.com slack.com "
	  "hooks.slack.com api.telegram.org" },
	{ OPEN_BY_MODEL,
	  "api.anthropic.com api.openai.com generativelanguage.googleapis.com openrouter.ai "
	  "*.githubcopilot.com *.openai.azure.com *.services.ai.azure.com" },
	{ OPEN_TO_SUBDOMAINS,
	  "amazonaws.com s3.amazonaws.com cloudfront.net azurewebsites.net blob.core.windows.net "
	  "appspot.com run.app web.app cloudfunctions.net workers.dev pages.dev trycloudflare.com "
	  "vercel.app netlify.app herokuapp.com fly.dev onrender.com ngrok.io ngrok.app "
	  "ngrok-free.app pipedream.net sentry.io" },
};

static bool takes_uploads(const struct rules *rules, const char *name)
{
	const struct question upload = { name, .port = PORT_HTTPS, .method = "POST",
					 .path = "/x/y" };
	const struct question ssh = { name, .port = PORT_SSH };

	return verdict_allows(rules_decide(rules, &upload).verdict) ||
	       verdict_allows(rules_decide(rules, &ssh).verdict);
}

static char *format_name(const struct rule *rule)
{
	return xformat("%s%s", rule->kind == RULE_SUBDOMAINS ? "*." : "", rule->name);
}

/* Whether it lets more than a download through unchecked. With a key, a GET opens a WebSocket. */
static bool is_unchecked(const struct rule *rule)
{
	if (rule->action == RULE_SECRET)
		return !*rule->format;
	return rule->action == RULE_ALLOW && !equal(rule->methods, "GET") &&
	       !equal(rule->methods, "HEAD") && !equal(rule->methods, "GET|HEAD");
}

/* Either side may be a wildcard, so the narrower one gives the name. */
static void find_open_model(const struct rules *rules, const struct rule *model,
			    struct strings *found)
{
	AUTO_FREE char *own = format_name(model);

	FOR_EACH_RULE(rule, rules) {
		AUTO_FREE char *other = is_unchecked(rule) ? format_name(rule) : NULL;
		struct question question = { other, .port = model->port ?: PORT_HTTPS };

		if (!other)
			continue;
		if (!rule_covers(model, &question))
			question.name = own;
		if (rule_covers(rule, &question) &&
		    verdict_allows(rules_decide(rules, &question).verdict))
			strings_add_once(found, question.name);
	}
}

static void find_open_models(const struct rules *rules, const struct strings *hosts,
			     struct strings *found)
{
	struct rule model;

	for (size_t i = 0; i < hosts->count; i++)
		if (!rule_parse(hosts->items[i], RULE_ALLOW, &model) && model.kind != RULE_NETWORK)
			find_open_model(rules, &model, found);
}

static void find_services(const struct rules *rules, struct strings *found)
{
	FOR_EACH(service, services) {
		AUTO_STRINGS struct strings names = {};

		strings_add_split(&names, service->names, " ");
		if (service->opening == OPEN_BY_MODEL)
			find_open_models(rules, &names, found);
		for (size_t i = 0; i < names.count; i++) {
			AUTO_FREE char *any = xformat("*.%s", names.items[i]);
			const struct question anyone = { any, .port = PORT_HTTPS };

			if (service->opening == OPEN_TO_UPLOADS &&
			    takes_uploads(rules, names.items[i]))
				strings_add_once(found, names.items[i]);
			if (service->opening == OPEN_TO_SUBDOMAINS &&
			    verdict_allows(rules_decide(rules, &anyone).verdict))
				strings_add_once(found, any);
		}
	}
}

/* A whole top-level domain, or a large range of public addresses. */
static bool is_wide(const struct rule *rule)
{
	if (rule->kind == RULE_SUBDOMAINS)
		return !strchr(rule->name, '.') && strlen(rule->name) <= 3 &&
		       !equal(rule->name, "lan");
	if (rule->kind != RULE_NETWORK)
		return false;

	unsigned bits =
		rule->prefix - (IN6_IS_ADDR_V4MAPPED(&rule->address) ? ADDRESS_V4_PREFIX : 0U);

	return bits < 7 || (bits <= 16 && address_scope(&rule->address) == ADDRESS_PUBLIC);
}

char *trifecta_warn(const struct policy *policy)
{
	AUTO_STRINGS struct strings found = {};
	AUTO_BUFFER struct buffer list = {};
	bool secrets = false;

	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *text =
			rule->action == RULE_ALLOW && is_wide(rule) ? rule_format(rule) : NULL;

		if (text)
			strings_add_once(&found, text);
		if (rule_checks_body(rule))
			find_open_model(&policy->rules, rule, &found);
	}
	find_open_models(&policy->rules, &policy->agent.hosts, &found);
	if (rules_allow_anything(&policy->rules))
		find_services(&policy->rules, &found);
	if (found.count == 0)
		return NULL;
	for (size_t i = 0; i < MIN(found.count, NAMED_LIMIT); i++) {
		buffer_append(&list, ", ", i > 0 ? 2 : 0);
		buffer_append(&list, found.items[i], strlen(found.items[i]));
	}
	FOR_EACH_SECRET(secret, policy)
		secrets |= secret->brokered || secret->exposed;
	return xformat("lethal trifecta: the task has private data (the workspace%s), can meet "
		       "untrusted content, and can send to %s%s, where anyone can receive it; a "
		       "download preset or 'METHOD HOST/PATH' narrows that",
		       secrets ? " and secrets" : "", list.data,
		       found.count > NAMED_LIMIT ? " and more" : "");
}
