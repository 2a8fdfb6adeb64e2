/* Both ends of an intercepted connection, and the VM's own authority, whose key stays in this
 * process. */
#pragma once

#include <openssl/ssl.h>

#include "base/util.h"

struct tls {
	SSL_CTX *to_guest;
	SSL_CTX *to_server;
	X509 *authority;
	EVP_PKEY *authority_key;
	EVP_PKEY *site_key;
};

/* Makes the keys. Returns the authority's certificate as PEM, which the caller frees. */
char *tls_create(struct tls *tls);

/* Servers are verified against these certificates and no others. */
void tls_trust(struct tls *tls, const char *pem);

/* These never fail. The first has no certificate until tls_present. */
SSL *tls_accept(const struct tls *tls, int fd);
SSL *tls_connect(const struct tls *tls, int fd, const char *name);

/* Has `ssl` present a new certificate for this name. */
void tls_present(const struct tls *tls, SSL *ssl, const char *name);

/* Why the last call on `ssl` failed. */
const char *tls_failure(const SSL *ssl);
