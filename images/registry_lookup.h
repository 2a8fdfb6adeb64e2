/* Asking the host's package clients where they fetch from, for images/registries.c. */
#pragma once

#include "images/registries.h"

struct lookup {
	const struct strings *writable; /* nothing is read from these folders */
	struct strings hosts;		/* each as in a rule */
	struct npm_settings npm;
	char *variable; /* NAME=VALUE, which leads the guest's client to the same hosts */
	char *problem;	/* why `hosts` cannot be relied on */
};

void lookup_free(struct lookup *lookup);

/* Passes over what is not an http or https URL. */
void lookup_add_url(struct lookup *lookup, const char *url);

/* These append a file's lines. One that is missing, or that the task could write, has none. */
void lookup_read(struct lookup *lookup, const char *path, struct strings *lines);
void lookup_read_builtin(struct lookup *lookup, const char *name, struct strings *lines);

/* Keeps the first problem. */
void lookup_fail(struct lookup *lookup, const char *problem);

/* Cuts USER:PASSWORD@ out, in place. */
void url_remove_credentials(char *url);

void lookup_apt(struct lookup *lookup);
void lookup_conda(struct lookup *lookup);
void lookup_npm(struct lookup *lookup);
