/* Trust in the host's authorities, for programs that read no bundle: Chromium and Java. */
#include <sys/utsname.h>

#include "guest-init/init.h"

#define LOCAL_COPY "/usr/local/share/ca-certificates/hutch.crt"

/*
 * Chromium asks NSS, which loads the modules that the user's database lists. p11-kit's serves the
 * system's bundle. NSS passes over a module that is missing, and it may be installed later.
 */
static void trust_in_nss(void)
{
	static const char *const folders[] = { "lib/%s-linux-gnu", "lib64", "lib" };
	AUTO_BUFFER struct buffer modules = {};
	struct utsname system;

	uname(&system);
	FOR_EACH(pattern, folders) {
		AUTO_FREE char *folder = xformat(*pattern, system.machine);
		AUTO_FREE char *entry =
			xformat("library=/usr/%s/pkcs11/p11-kit-trust.so\nname=p11-kit in %s\n\n",
				folder, folder);

		buffer_append_text(&modules, entry);
	}
	user_settings_create(".pki/nssdb/pkcs11.txt", modules.data);
}

/* The second copy keeps them trusted when a package runs update-ca-certificates. */
void trust_install(const void *certificates, size_t size)
{
	system_put_file(GUEST_CA_BUNDLE, certificates, size);
	unlink(LOCAL_COPY);
	if (link(GUEST_CA_BUNDLE, LOCAL_COPY) < 0)
		system_put_file(LOCAL_COPY, certificates, size);
	system_put_file(GUEST_TRUST_FOLDER "/ca.crt", certificates, size);
	trust_in_nss();
}

/* Of two options the later wins, so the image's and the user's come after this one. */
void trust_extend_environment(void)
{
	const char *store = GUEST_TRUST_FOLDER GUEST_KEYSTORE_NAME,
		   *own = getenv("JAVA_TOOL_OPTIONS");
	AUTO_FREE char *options =
		xformat(JAVA_TRUST_OPTION "%s%s%s", store, own ? " " : "", own ?: "");

	if (access(store, F_OK) == 0)
		setenv("JAVA_TOOL_OPTIONS", options, true);
}
