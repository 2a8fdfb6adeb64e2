/*
 * Both ends of an intercepted connection, and the VM's own authority, whose key stays in this
 * process.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/util.h"

struct tls {
	SSL_CTX *to_guest;
	SSL_CTX *to_server;
	X509 *authority;
	EVP_PKEY *authority_key;
	EVP_PKEY *site_key;
	const char
		*unread; /* certificates to trust, which are slow to read and may never be needed */
};

/*
 * Makes the authority. Servers will be verified against `trusted` and nothing else. Returns the
 * authority's certificate, which the caller frees. Both are PEM.
 */
char *tls_create(struct tls *tls, const char *trusted);

/* Before the rest. It is slow the first time, and most VMs never need it. */
void tls_prepare(struct tls *tls);

/* These never fail. The first has no certificate until tls_present. */
SSL *tls_accept(const struct tls *tls, int fd);
SSL *tls_connect(struct tls *tls, int fd, const char *name);

/* Has `ssl` present a new certificate for this name. */
void tls_present(const struct tls *tls, SSL *ssl, const char *name);

/* Why the last call on `ssl` failed. */
const char *tls_failure(const SSL *ssl);
