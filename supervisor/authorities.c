#include "supervisor/authorities.h"

#include <glob.h>
#include <openssl/pem.h>

#include "base/io.h"
#include "base/library.h"
#include "base/log.h"
#include "policy/trusted.h"
#include "protocol/guest.h"

const char *const authority_variables[] = {
	GUEST_CA_VARIABLES,
	NULL,
};

/* Debian's and Arch's, Fedora's from 44 and before it, and openSUSE's. */
static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
};

struct collection {
	const struct strings *writable;
	struct strings files;
	struct strings certificates;
};

static void add_certificate(struct collection *collection, const unsigned char *data, long size)
{
	BIO *out = BIO_new(BIO_s_mem());
	char *text;

	if (!out || PEM_write_bio(out, PEM_STRING_X509, "", data, size) <= 0 ||
	    BIO_write(out, "", 1) != 1)
		die("out of memory");
	BIO_get_mem_data(out, &text);
	strings_add_once(&collection->certificates, text);
	BIO_free(out);
}

/* Returns how many certificates the file has, or -1 if it cannot be read. */
static int add_file(struct collection *collection, const char *path)
{
	AUTO_BUFFER struct buffer content = {};
	char *label, *header;
	unsigned char *data;
	int count = 0;
	long size;

	if (!read_file(path, 16 * MIB, &content))
		return -1;
	library_load(LIBRARY_CRYPTO);

	BIO *in = BIO_new_mem_buf(content.data, (int)content.size);

	while (in && PEM_read_bio(in, &label, &header, &data, &size)) {
		if (equal(label, PEM_STRING_X509)) {
			add_certificate(collection, data, size);
			count++;
		}
		OPENSSL_free(label);
		OPENSSL_free(header);
		OPENSSL_free(data);
	}
	BIO_free(in);
	return count;
}

/* As the host's own programs do, passes over a file that is missing. */
static void add_host_file(struct collection *collection, const char *path)
{
	AUTO_FREE char *real = path && *path ? realpath(path, NULL) : NULL;

	if (real && !path_is_exposed(collection->writable, path) &&
	    strings_add_once(&collection->files, real))
		add_file(collection, path);
}

/* Such a folder mostly repeats a bundle, and it is slow to tell whether a file can be trusted. */
static bool is_known(const struct collection *collection, const char *path)
{
	AUTO_BUFFER struct buffer content = {};

	return read_plain_file(path, 16 * KIB, &content) &&
	       strings_have(&collection->certificates, content.data);
}

/* OpenSSL finds a certificate in such a folder by a name like 1a2b3c4d.0. */
static void add_host_folders(struct collection *collection, const char *list)
{
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, list, ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *pattern = xformat("%s/????????.[0-9]", folders.items[i]);
		glob_t found = {};

		if (!path_is_exposed(collection->writable, folders.items[i]))
			glob(pattern, 0, NULL, &found);
		for (size_t j = 0; j < found.gl_pathc; j++)
			if (!is_known(collection, found.gl_pathv[j]))
				add_host_file(collection, found.gl_pathv[j]);
		globfree(&found);
	}
}

static void add_named_file(struct collection *collection, const char *path)
{
	if (path_is_exposed(collection->writable, path))
		die("the task could rewrite the CA file %s; move it out of the workspace", path);

	int count = add_file(collection, path);

	if (count < 0)
		die("cannot read the CA file %s: %m", path);
	if (count == 0)
		die("the CA file %s has no PEM certificate; 'openssl x509 -inform der' converts a "
		    "DER one",
		    path);
}

static void finish_with_host(struct collection *collection, const char *extra_file,
			     struct buffer *pem)
{
	FOR_EACH(bundle, system_bundles)
		add_host_file(collection, *bundle);
	for (const char *const *variable = authority_variables; *variable; variable++)
		add_host_file(collection, getenv(*variable));
	add_host_folders(collection, getenv("SSL_CERT_DIR") ?: "");
	add_host_file(collection, extra_file);
	for (size_t i = 0; i < collection->certificates.count; i++)
		buffer_append(pem, collection->certificates.items[i],
			      strlen(collection->certificates.items[i]));
	strings_free(&collection->files);
	strings_free(&collection->certificates);
}

void authorities_collect_of_host(const struct policy *policy, const char *extra_file,
				 struct buffer *pem)
{
	finish_with_host(&(struct collection){ .writable = &policy->writable }, extra_file, pem);
}

void authorities_collect(const struct policy *policy, const char *extra_file, struct buffer *pem)
{
	struct collection collection = { .writable = &policy->writable };

	for (size_t i = 0; i < policy->ca_files.count; i++)
		add_named_file(&collection, policy->ca_files.items[i]);
	/* Without a network there is nobody to trust, and the boot is spared the work. */
	if (collection.certificates.count == 0 && !policy_has_network(policy))
		return;
	finish_with_host(&collection, extra_file, pem);
	if (pem->size == 0 && !policy->quiet)
		say("%s", AUTHORITIES_ADVICE);
}
