/* The certificate authorities that the guest trusts. */
#pragma once

#include "policy/policy.h"

#define AUTHORITIES_ADVICE                                                                 \
	"this host's certificate authorities were not found, so HTTPS will fail; install " \
	"ca-certificates, or set SSL_CERT_FILE"

/*
 * Appends to `pem` the certificates that the host trusts, and those in the policy's files and in
 * `extra_file` (which may be NULL). Nothing else is copied, so a key beside one stays behind.
 */
void authorities_collect(const struct policy *policy, const char *extra_file, struct buffer *pem);

/* For a VM that began with no network and no such file, for which that appended nothing. */
void authorities_collect_of_host(const struct policy *policy, const char *extra_file,
				 struct buffer *pem);

/* The variables that point programs to a bundle, on the host and in the guest. Ends with NULL. */
extern const char *const authority_variables[];
