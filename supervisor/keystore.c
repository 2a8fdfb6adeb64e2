#include "supervisor/keystore.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "base/library.h"

#define MAGIC 0xfeedfeedU

enum {
	VERSION = 2,
	TRUSTED_CERTIFICATE = 2,
};

static void put_number(struct buffer *out, uint32_t number)
{
	buffer_append(out, &(uint32_t){ htonl(number) }, sizeof(number));
}

static void put_text(struct buffer *out, const char *text)
{
	buffer_append(out, &(uint16_t){ htons((uint16_t)strlen(text)) }, sizeof(uint16_t));
	buffer_append(out, text, strlen(text));
}

static uint32_t put_entries(const char *pem, struct buffer *out)
{
	library_load(LIBRARY_CRYPTO);

	BIO *in = BIO_new_mem_buf(pem, -1);
	char *label, *header;
	unsigned char *data;
	uint32_t count = 0;
	long size;

	while (in && PEM_read_bio(in, &label, &header, &data, &size)) {
		AUTO_FREE char *alias = xformat("hutch-%u", count++);

		put_number(out, TRUSTED_CERTIFICATE);
		put_text(out, alias);
		buffer_append(out, &(uint64_t){ 0 }, sizeof(uint64_t)); /* its date */
		put_text(out, "X.509");
		put_number(out, (uint32_t)size);
		buffer_append(out, data, (size_t)size);
		OPENSSL_free(label);
		OPENSSL_free(header);
		OPENSSL_free(data);
	}
	BIO_free(in);
	return count;
}

/* The file ends with a digest of the password in UTF-16, a phrase that the format fixes, and
 * itself. */
void keystore_from_pem(const char *pem, struct buffer *store)
{
	static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
	AUTO_BUFFER struct buffer entries = {}, salted = {};
	unsigned char digest[SHA_DIGEST_LENGTH];
	uint32_t count = put_entries(pem, &entries);

	buffer_append(&salted, salt, sizeof(salt) - 1);
	put_number(&salted, MAGIC);
	put_number(&salted, VERSION);
	put_number(&salted, count);
	buffer_append(&salted, entries.data, entries.size);
	SHA1((const unsigned char *)salted.data, salted.size, digest);
	buffer_append(store, salted.data + sizeof(salt) - 1, salted.size - (sizeof(salt) - 1));
	buffer_append(store, digest, sizeof(digest));
}
