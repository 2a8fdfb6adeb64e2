/* The files in a home folder where well-known programs keep keys and tokens. */
#pragma once

enum credential_risk {
	CREDENTIAL_NONE,
	CREDENTIAL_POSSIBLE, /* settings, which often have a token among them */
	CREDENTIAL_CERTAIN,
};

/*
 * The worst that sharing the real `path` would show. Unless that is nothing, `*name` is set to the
 * file's usual path from the home folder.
 */
enum credential_risk credentials_find(const char *path, const char **name);
