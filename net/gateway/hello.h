/* Finds the server name in a TLS ClientHello, with OpenSSL doing the parsing. */
#pragma once

#include <openssl/ssl.h>

#include "policy/rule.h"

enum hello_result {
	HELLO_INCOMPLETE,
	HELLO_INVALID,
	HELLO_READ,
};

struct hello;

struct hello *hello_create(void);
void hello_destroy(struct hello *hello);

/* Takes the next bytes of the stream. With HELLO_READ, `name` is normalized, or empty. */
enum hello_result hello_feed(struct hello *hello, const char *data, size_t size,
			     char name[HOST_NAME_SIZE]);

/* From within OpenSSL's ClientHello callback: the name, normalized, or empty. */
void hello_read_name(SSL *ssl, char name[HOST_NAME_SIZE]);
