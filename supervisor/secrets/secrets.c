#include "supervisor/secrets/secrets.h"

#include <inttypes.h>

#include <sys/resource.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/secrets/token.h"

#define PLACEHOLDER_PREFIX "hutch_"

enum {
	COMMAND_TTL_MS = 10 * 60 * 1000,
	FILE_TTL_MS = 1000,
};

/* Returns NULL, or the failure to be freed. */
static char *make_token(const struct secret *secret, const struct fetch *fetch, struct token *token)
{
	*token = (struct token){};
	if (fetch->failure)
		return xstrdup(fetch->failure);

	const char *problem = token_parse(&fetch->content, secret->field, time(NULL), token);

	for (const char *c = token->value; !problem && secret->brokered && *c; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			problem = "it has several lines or a control character, and so fits in no "
				  "header";
	if (!problem && strlen(token->value) > SECRET_VALUE_LIMIT)
		problem = "it is longer than 16 KiB";
	if (secret->ttl_ms)
		token->lifetime_ms = MIN(secret->ttl_ms, token->lifetime_ms ?: UINT64_MAX);
	if (!token->lifetime_ms)
		token->lifetime_ms =
			secret->source == SECRET_FROM_FILE ? FILE_TTL_MS : COMMAND_TTL_MS;
	return problem ? xstrdup(problem) : NULL;
}

static void fetch_and_wait(struct fetch *fetch, const struct secret *secret,
			   const struct strings *writable)
{
	for (bool done = fetch_start(fetch, secret, writable); !done;) {
		struct loop loop = {};

		fetch_watch(fetch, &loop);
		loop_wait(&loop);
		done = fetch_turn(fetch, &loop);
	}
}

/* Secrets with the same command share one run of it: AWS's three values only go together. */
static char *get_now(const struct policy *policy, const struct secret *secret,
		     struct fetch fetches[SECRET_LIMIT])
{
	struct fetch *fetch = &fetches[secret - policy->secrets];
	struct token token;

	FOR_EACH_SECRET(other, policy)
		if (other < secret && other->exposed && other->source == SECRET_FROM_COMMAND &&
		    secret->source == SECRET_FROM_COMMAND && equal(other->from, secret->from))
			fetch = MIN(fetch, &fetches[other - policy->secrets]);
	if (!fetch->content.data)
		fetch_and_wait(fetch, secret, &policy->writable);

	char *failure = make_token(secret, fetch, &token);

	if (failure)
		die("cannot get the secret %s: %s", secret->terms.name, failure);
	return token.value;
}

/* A guard against slips, not a reader of shell: it looks at the words that are paths. */
static void check_command(const struct secret *secret, const struct strings *writable)
{
	AUTO_STRINGS struct strings words = {};
	AUTO_FREE char *home = folder_home();

	strings_add_split(&words, secret->from, " \t\"'`=;|&<>()");
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];
		const char *in_home = after_prefix(word, "~/")
					      ?: after_prefix(word, "$HOME/")
					      ?: after_prefix(word, "${HOME}/");
		AUTO_FREE char *path = xformat("%s/%s", in_home ? home : "", in_home ?: word);

		if (strchr(word, '/') && path_touches(writable, path))
			die("the command of the secret %s uses %s, which is in the workspace; move "
			    "that out of the task's reach",
			    secret->terms.name, word);
	}
}

static void check_file(const struct secret *secret, const struct strings *writable)
{
	if (path_touches(writable, secret->from))
		die("the file of the secret %s, %s, is in the workspace or goes through it; move "
		    "it out of the task's reach",
		    secret->terms.name, secret->from);
}

/* One as long as the value can take its place where no length may change. */
static void make_placeholder(struct secret *secret, const char *value, const char *seed)
{
	struct secret_terms *terms = &secret->terms;
	AUTO_FREE char *prefix = xformat("%s" PLACEHOLDER_PREFIX, secret->prefix);
	size_t length = value ? strlen(value) : 0, start = strlen(prefix);
	AUTO_FREE char *random = seed ? NULL : digest_random();

	if (length < start + 16 || length >= sizeof(terms->placeholder))
		length = start + 32;
	memcpy(terms->placeholder, prefix, start);
	for (size_t used = start; used < length; used = strlen(terms->placeholder)) {
		AUTO_FREE char *input = xformat("%s %s %zu", seed ?: random, terms->name, used);
		AUTO_FREE char *digits = digest_text(input);

		strncat(terms->placeholder, digits, length - used);
	}
}

void secrets_prepare(struct policy *policy, const struct strings *command, const char *seed)
{
	struct fetch fetches[SECRET_LIMIT] = {};

	if (policy->secret_count > 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){}) < 0)
		die("cannot turn off core files: %m");
	for (struct secret *secret = policy->secrets;
	     secret < policy->secrets + policy->secret_count; secret++) {
		bool runs = secret->source == SECRET_FROM_COMMAND;

		if (!secret->brokered && !secret->exposed)
			continue;
		if (runs)
			check_command(secret, &policy->writable);
		if (secret->source == SECRET_FROM_FILE)
			check_file(secret, &policy->writable);
		if (runs && policy->is_dry)
			continue;

		AUTO_FREE char *value =
			runs && secret->brokered ? NULL : get_now(policy, secret, fetches);

		make_placeholder(secret, secret->brokered ? value : NULL, seed);
		if (secret->brokered)
			insist(secret_check_not_given(secret->terms.name, value, command,
						      &policy->environment));
		strings_add_format(&policy->environment, "%s=%s", secret->terms.name,
				   secret->exposed ? value : secret->terms.placeholder);
	}
	FOR_EACH(fetch, fetches)
		fetch_reset(fetch);
}

static void answer(struct secrets *secrets, const struct secret *secret)
{
	struct fetch *fetch = &secrets->fetches[secret - secrets->policy->secrets];
	struct token token;
	AUTO_FREE char *failure = make_token(secret, fetch, &token), *value = token.value;
	AUTO_FREE char *lifetime = xformat("%" PRIu64, token.lifetime_ms);

	if (failure)
		audit_note(secrets->audit, REPORT_NO_SECRET, secret->terms.name, failure);
	report_put(secrets->gateway,
		   &(struct report){ failure ? ANSWER_NO_SECRET : ANSWER_SECRET,
				     { secret->terms.name, lifetime, failure ? "" : value } });
	fetch_reset(fetch);
}

void secrets_request(struct secrets *secrets, const char *name)
{
	const struct policy *policy = secrets->policy;

	FOR_EACH_SECRET(secret, policy) {
		struct fetch *fetch = &secrets->fetches[secret - policy->secrets];

		if (secret->brokered && equal(secret->terms.name, name) && !fetch->pid &&
		    fetch_start(fetch, secret, &policy->writable))
			answer(secrets, secret);
	}
}

void secrets_start(struct secrets *secrets, const struct policy *policy, struct audit *audit,
		   struct channel *gateway)
{
	*secrets = (struct secrets){ policy, audit, gateway };
	FOR_EACH_SECRET(secret, policy) {
		if (secret->exposed)
			audit_note(audit, REPORT_SECRET_EXPOSED, secret->terms.name);
		if (secret->source != SECRET_FROM_COMMAND)
			secrets_request(secrets, secret->terms.name);
	}
}

void secrets_watch(const struct secrets *secrets, struct loop *loop)
{
	FOR_EACH(fetch, secrets->fetches)
		fetch_watch(fetch, loop);
}

void secrets_turn(struct secrets *secrets, const struct loop *loop)
{
	FOR_EACH_SECRET(secret, secrets->policy)
		if (fetch_turn(&secrets->fetches[secret - secrets->policy->secrets], loop))
			answer(secrets, secret);
}

void secrets_end(struct secrets *secrets)
{
	FOR_EACH(fetch, secrets->fetches)
		fetch_reset(fetch);
}
