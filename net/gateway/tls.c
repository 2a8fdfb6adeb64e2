#include "net/gateway/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/alloc.h"
#include "base/log.h"

struct extension {
	int id;
	const char *value;
};

static void need(bool done)
{
	if (!done)
		die("OpenSSL failed: %s",
		    ERR_reason_error_string(ERR_get_error()) ?: "no reason given");
}

static void add_extension(X509 *certificate, X509V3_CTX *context, struct extension extension)
{
	X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, context, extension.id, extension.value);

	need(made && X509_add_ext(certificate, made, -1));
	X509_EXTENSION_free(made);
}

/* Strict verifiers, such as Python's, want both key identifiers and the key's usage. */
static X509 *certify(const struct tls *tls, EVP_PKEY *key, const char *title, int days,
		     const struct extension *extensions)
{
	X509 *certificate = X509_new(), *issuer = tls->authority ?: certificate;
	X509V3_CTX context;
	uint64_t serial;

	need(certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
	     X509_set_version(certificate, X509_VERSION_3) &&
	     ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	     X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
					MBSTRING_UTF8, (const unsigned char *)title, -1, -1, 0) &&
	     X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
	     /* The guest's clock may lag, after the host has slept. */
	     X509_time_adj_ex(X509_getm_notBefore(certificate), -30, 0, NULL) &&
	     X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
	     X509_set_pubkey(certificate, key));
	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	add_extension(certificate, &context,
		      (struct extension){ NID_subject_key_identifier, "hash" });
	add_extension(certificate, &context,
		      (struct extension){ NID_authority_key_identifier, "keyid:always" });
	for (; extensions->id; extensions++)
		add_extension(certificate, &context, *extensions);
	need(X509_sign(certificate, tls->authority_key, EVP_sha256()) > 0);
	return certificate;
}

static SSL_CTX *create_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	need(context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_read_ahead(context, 1);
	return context;
}

char *tls_create(struct tls *tls, const char *trusted)
{
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{},
	};
	BIO *out = BIO_new(BIO_s_mem());
	char *text;

	*tls = (struct tls){ .authority_key = EVP_EC_gen("P-256"), .unread = trusted };
	need(out && tls->authority_key);
	tls->authority =
		certify(tls, tls->authority_key, "hutch authority for one VM", 3650, extensions);
	need(PEM_write_bio_X509(out, tls->authority));

	size_t size = (size_t)BIO_get_mem_data(out, &text);

	text = xstrndup(text, size);
	BIO_free(out);
	return text;
}

void tls_prepare(struct tls *tls)
{
	if (tls->to_guest)
		return;
	tls->to_guest = create_context(TLS_server_method());
	tls->to_server = create_context(TLS_client_method());
	tls->site_key = EVP_EC_gen("P-256");
	need(tls->site_key);
	/* A request's own framing tells if it was cut short. A response may have none. */
	SSL_CTX_set_options(tls->to_guest, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_verify(tls->to_server, SSL_VERIFY_PEER, NULL);
}

static void trust(struct tls *tls, const char *pem)
{
	X509_STORE *store = SSL_CTX_get_cert_store(tls->to_server);
	BIO *in = BIO_new_mem_buf(pem, -1);

	/* As curl does, it takes any certificate that the user trusts for an anchor. */
	need(in && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN));
	while (BIO_pending(in) > 0) {
		X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);

		if (certificate)
			X509_STORE_add_cert(store, certificate);
		X509_free(certificate);
	}
	BIO_free(in);
}

SSL *tls_accept(const struct tls *tls, int fd)
{
	SSL *ssl = SSL_new(tls->to_guest);

	need(ssl && SSL_set_fd(ssl, fd));
	SSL_set_accept_state(ssl);
	return ssl;
}

SSL *tls_connect(struct tls *tls, int fd, const char *name)
{
	if (tls->unread)
		trust(tls, tls->unread);
	tls->unread = NULL;

	SSL *ssl = SSL_new(tls->to_server);

	need(ssl && SSL_set_fd(ssl, fd) && SSL_set_tlsext_host_name(ssl, name) &&
	     SSL_set1_host(ssl, name));
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	SSL_set_connect_state(ssl);
	return ssl;
}

void tls_present(const struct tls *tls, SSL *ssl, const char *name)
{
	AUTO_FREE char *alternative = xformat("DNS:%s", name);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_alt_name, alternative },
		{},
	};
	X509 *certificate = certify(tls, tls->site_key, "hutch gateway", 90, extensions);

	need(SSL_use_certificate(ssl, certificate) && SSL_use_PrivateKey(ssl, tls->site_key));
	X509_free(certificate);
}

const char *tls_failure(const SSL *ssl)
{
	long result = SSL_get_verify_result(ssl);

	if (result != X509_V_OK)
		return X509_verify_cert_error_string(result);

	unsigned long error = ERR_peek_error();
	const char *reason = ERR_reason_error_string(error);

	return reason && ERR_GET_REASON(error) != SSL_R_UNEXPECTED_EOF_WHILE_READING
		       ? reason
		       : "the peer hung up";
}
