#include "net/gateway/vault.h"

#include "base/io.h"
#include "base/text.h"

enum {
	SETTLED_MS = 1000 /* at least, so that the guest cannot have a command run at will */
};

void vault_init(struct vault *vault, const struct secret_terms terms[SECRET_LIMIT], int report_fd)
{
	*vault = (struct vault){ .report_fd = report_fd };
	for (size_t i = 0; i < SECRET_LIMIT; i++)
		vault->secrets[i].terms = &terms[i];
}

void vault_free(struct vault *vault)
{
	FOR_EACH(secret, vault->secrets) {
		free(secret->value);
		free(secret->previous);
	}
}

enum vault_answer vault_request(struct vault *vault, struct held_secret *secret)
{
	if (now_ms() < secret->settled_until)
		return secret->failed ? VAULT_FAILED : VAULT_READY;
	if (!secret->wanted)
		report_send(vault->report_fd, REPORT_WANT_SECRET, secret->terms->name);
	secret->wanted = true;
	return VAULT_WAIT;
}

void vault_take_answer(struct vault *vault, const struct report *answer)
{
	const char *value = answer->fields[2];
	uint64_t lifetime = 0;

	FOR_EACH(secret, vault->secrets) {
		if (!equal(secret->terms->name, answer->fields[0]))
			continue;
		secret->wanted = false;
		secret->failed = answer->kind != ANSWER_SECRET || !*value ||
				 !text_to_number(answer->fields[1], INT64_MAX / 2, &lifetime);
		secret->settled_until = now_ms() + (int64_t)MAX(lifetime, SETTLED_MS);
		if (secret->failed || (secret->value && equal(secret->value, value)))
			return;
		free(secret->previous);
		secret->previous = secret->value;
		secret->value = xstrdup(value);
	}
}
