#include "net/gateway/hello.h"

#include <openssl/err.h>

#include "base/alloc.h"
#include "base/log.h"

struct hello {
	SSL *ssl;
	char name[HOST_NAME_SIZE];
};

/* The extension must be a list of exactly one host name, so that no server can see another. */
void hello_read_name(SSL *ssl, char name[HOST_NAME_SIZE])
{
	enum {
		PREFIX = 5
	};
	const unsigned char *list;
	size_t size;

	*name = '\0';
	if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &list, &size) &&
	    size > PREFIX && (size_t)(list[0] << 8 | list[1]) == size - 2 &&
	    list[2] == TLSEXT_NAMETYPE_host_name &&
	    (size_t)(list[3] << 8 | list[4]) == size - PREFIX) {
		AUTO_FREE char *text = xstrndup((const char *)list + PREFIX, size - PREFIX);

		if (strlen(text) != size - PREFIX || !host_name_normalize(text, name))
			*name = '\0';
	}
}

static int take_name(SSL *ssl, int *alert UNUSED, void *hello)
{
	hello_read_name(ssl, ((struct hello *)hello)->name);
	return SSL_CLIENT_HELLO_RETRY;
}

struct hello *hello_create(void)
{
	struct hello *hello = xalloc(sizeof(*hello));
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_null());

	if (context)
		SSL_CTX_set_client_hello_cb(context, take_name, hello);
	hello->ssl = context ? SSL_new(context) : NULL;
	if (!hello->ssl || !in || !out)
		die("cannot start OpenSSL: %s",
		    ERR_reason_error_string(ERR_get_error()) ?: "no reason given");
	SSL_set_bio(hello->ssl, in, out);
	SSL_CTX_free(context);
	return hello;
}

void hello_destroy(struct hello *hello)
{
	if (hello)
		SSL_free(hello->ssl);
	free(hello);
}

enum hello_result hello_feed(struct hello *hello, const char *data, size_t size,
			     char name[HOST_NAME_SIZE])
{
	BIO_write(SSL_get_rbio(hello->ssl), data, (int)size);
	ERR_clear_error();

	int error = SSL_get_error(hello->ssl, SSL_accept(hello->ssl));

	memcpy(name, hello->name, HOST_NAME_SIZE);
	if (error == SSL_ERROR_WANT_READ)
		return HELLO_INCOMPLETE;
	return error == SSL_ERROR_WANT_CLIENT_HELLO_CB ? HELLO_READ : HELLO_INVALID;
}
