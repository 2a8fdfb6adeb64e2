/* The credentials in a request to a host that has secrets. Sets of secrets are as in vault.h. */
#pragma once

#include "net/gateway/head.h"
#include "net/gateway/vault.h"

/*
 * The name of a header, or a ? and that of a query parameter, that holds a credential other than
 * a placeholder of `secrets`. The caller frees it. NULL if there is none.
 */
char *credentials_find_foreign(const struct vault *vault, uint64_t secrets, const char *host,
			       const struct head *request);

/* Those of `secrets` whose placeholder stands in their own header. */
uint64_t credentials_find_wanted(const struct vault *vault, uint64_t secrets,
				 const struct head *request);

/*
 * Removes each header that holds the placeholder of a secret outside `usable`. A server would
 * answer it with 401, even for what is public.
 */
void credentials_drop_unusable(const struct vault *vault, uint64_t usable, struct head *request);

/*
 * Puts in their values, which must be ready. Adds each Basic token to `encoded`, new and then old.
 */
void credentials_swap(const struct vault *vault, uint64_t secrets, struct head *request,
		      struct strings *encoded);
