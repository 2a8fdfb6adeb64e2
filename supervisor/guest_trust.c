#include "supervisor/guest_trust.h"

#include "supervisor/authorities.h"
#include "supervisor/guest_config.h"
#include "supervisor/keystore.h"

void guest_trust_describe(struct guest_trust *trust, const struct boot *boot)
{
	authorities_collect(&boot->policy, boot->npm.ca_file, &trust->authorities);
	/* Every JDK is pointed to the first. The others serve one that has lost its environment. */
	strings_add(&trust->keystores, GUEST_TRUST_FOLDER GUEST_KEYSTORE_NAME);
	strings_add(&trust->keystores, "/etc/ssl/certs/java/cacerts");
	for (size_t i = 0; i < boot->image.environment.count; i++) {
		const char *home = after_prefix(boot->image.environment.items[i], "JAVA_HOME=");

		if (home && *home == '/' && trust->keystores.count == 2)
			strings_add_format(&trust->keystores, "%s/lib/security/cacerts", home);
	}
}

static void put_keystore(const struct guest_trust *trust, const char *trusted,
			 struct channel *guest)
{
	AUTO_BUFFER struct buffer store = {};

	keystore_from_pem(trusted, &store);
	for (size_t i = 0; i < trust->keystores.count; i++) {
		const char *path = trust->keystores.items[i];
		AUTO_BUFFER struct buffer file = {};

		buffer_append(&file, path, strlen(path) + 1);
		buffer_append(&file, store.data, store.size);
		channel_put(guest, GUEST_FILE, file.data, file.size);
	}
}

void guest_trust_send(const struct guest_trust *trust, const char *authority, struct channel *guest)
{
	AUTO_FREE char *trusted = xformat("%s%s", authority ?: "", trust->authorities.data ?: "");

	if (!*trusted)
		return;
	channel_put_text(guest, GUEST_AUTHORITIES, trusted);
	put_keystore(trust, trusted, guest);
	/* Installing Java makes its store anew from the files in this folder, the first of each. */
	guest_config_put_pair(guest, GUEST_FILE, "/etc/ssl/certs/hutch.pem", authority ?: "");
	for (const char *const *variable = authority_variables; *variable; variable++)
		guest_config_put_variable(guest, *variable, GUEST_CA_BUNDLE);
}
