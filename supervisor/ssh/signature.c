#include "supervisor/ssh/signature.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/sha.h>

#include "base/base64.h"

static const struct algorithm {
	const char *key_type, *signature_type;
	const char *family, *digest, *curve; /* in OpenSSL's words */
} algorithms[] = {
	{ "ssh-ed25519", "ssh-ed25519", "ED25519" },
	{ "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "EC", "SHA256", "P-256" },
	{ "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "EC", "SHA384", "P-384" },
	{ "ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "EC", "SHA512", "P-521" },
	{ "ssh-rsa", "rsa-sha2-256", "RSA", "SHA256" },
	{ "ssh-rsa", "rsa-sha2-512", "RSA", "SHA512" },
};

static BIGNUM *take_integer(struct bytes *bytes)
{
	struct bytes digits = bytes_take_string(bytes);

	return BN_bin2bn(digits.data, (int)digits.size, NULL);
}

/* `key` is what follows its type. */
static EVP_PKEY *load_key(const struct algorithm *algorithm, struct bytes key)
{
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm->family, NULL);
	OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
	BIGNUM *exponent = NULL, *modulus = NULL;
	EVP_PKEY *loaded = NULL;

	if (algorithm->curve) {
		bytes_take_string(&key);
		OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME,
						algorithm->curve, 0);
	}
	if (equal(algorithm->family, "RSA")) {
		exponent = take_integer(&key);
		modulus = take_integer(&key);
		OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
		OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus);
	} else {
		struct bytes point = bytes_take_string(&key);

		OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data,
						 point.size);
	}

	OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);

	if (bytes_are_spent(&key) && parameters && EVP_PKEY_fromdata_init(context) == 1)
		EVP_PKEY_fromdata(context, &loaded, EVP_PKEY_PUBLIC_KEY, parameters);
	OSSL_PARAM_free(parameters);
	OSSL_PARAM_BLD_free(builder);
	BN_free(exponent);
	BN_free(modulus);
	EVP_PKEY_CTX_free(context);
	return loaded;
}

/* SSH has the two integers of an ECDSA signature side by side, and OpenSSL wants DER. */
static void encode_pair(struct bytes pair, struct buffer *out)
{
	BIGNUM *r = take_integer(&pair), *s = take_integer(&pair);
	ECDSA_SIG *signature = ECDSA_SIG_new();
	unsigned char *der = NULL;
	int size = ECDSA_SIG_set0(signature, r, s) ? i2d_ECDSA_SIG(signature, &der) : 0;

	buffer_append(out, der, (size_t)MAX(size, 0));
	OPENSSL_free(der);
	ECDSA_SIG_free(signature);
}

static bool verify(const struct algorithm *algorithm, struct bytes key, struct bytes signature,
		   struct bytes data)
{
	EVP_PKEY *loaded = load_key(algorithm, key);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	AUTO_BUFFER struct buffer der = {};

	if (algorithm->curve) {
		encode_pair(signature, &der);
		signature = bytes_of(&der);
	}

	bool valid = loaded && context && signature.size > 0 &&
		     EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest, NULL, NULL, loaded,
					     NULL) == 1 &&
		     EVP_DigestVerify(context, signature.data, signature.size, data.data,
				      data.size) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(loaded);
	return valid;
}

bool signature_verify(struct bytes key, struct bytes signature, struct bytes data)
{
	struct bytes key_type = bytes_take_string(&key), type = bytes_take_string(&signature);
	struct bytes value = bytes_take_string(&signature);

	FOR_EACH(algorithm, algorithms)
		if (bytes_spell(key_type, algorithm->key_type) &&
		    bytes_spell(type, algorithm->signature_type))
			return bytes_are_spent(&signature) && verify(algorithm, key, value, data);
	return false;
}

char *signature_fingerprint(struct bytes key)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	AUTO_FREE char *text = base64_encode(SHA256(key.data, key.size, digest), sizeof(digest));

	return xformat("SHA256:%.*s", (int)strcspn(text, "="), text);
}
