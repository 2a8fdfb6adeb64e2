#include "policy/trifecta.h"

enum {
	NAMED_LIMIT = 5
};

enum opening {
	OPEN_TO_UPLOADS,    /* to somebody's account, repository or form */
	OPEN_WITH_ANY_KEY,  /* the same, unless a brokered secret shuts out the other accounts */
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
	{ OPEN_WITH_ANY_KEY,
	  "api.anthropic.com api.openai.com generativelanguage.googleapis.com openrouter.ai" },
	{ OPEN_TO_SUBDOMAINS,
	  "amazonaws.com s3.amazonaws.com cloudfront.net azurewebsites.net blob.core.windows.net "
	  "appspot.com run.app web.app cloudfunctions.net workers.dev pages.dev trycloudflare.com "
	  "vercel.app netlify.app herokuapp.com fly.dev onrender.com ngrok.io ngrok.app "
	  "ngrok-free.app pipedream.net sentry.io" },
};

static bool takes_uploads(const struct rules *rules, const char *name, enum opening opening)
{
	const struct question upload = { name, .port = PORT_HTTPS, .method = "POST",
					 .path = "/x/y" };
	const struct question ssh = { name, .port = PORT_SSH };

	FOR_EACH_RULE(rule, rules)
		if (opening == OPEN_WITH_ANY_KEY && rule->action == RULE_SECRET &&
		    rule_covers(rule, &upload))
			return false;
	return verdict_allows(rules_decide(rules, &upload).verdict) ||
	       verdict_allows(rules_decide(rules, &ssh).verdict);
}

static void find_services(const struct rules *rules, struct strings *found)
{
	FOR_EACH(service, services) {
		AUTO_STRINGS struct strings names = {};

		strings_add_split(&names, service->names, " ");
		for (size_t i = 0; i < names.count; i++) {
			AUTO_FREE char *any = xformat("*.%s", names.items[i]);
			const struct question anyone = { any, .port = PORT_HTTPS };

			if (service->opening != OPEN_TO_SUBDOMAINS &&
			    takes_uploads(rules, names.items[i], service->opening))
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
	}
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
