/*
 * The method and path of an HTTP request, as the rules see them.
 *
 * Servers differ in how they read a path. So the gateway resolves the dot segments itself and sends
 * the result, decides on that with every escape decoded, and refuses a path in which decoding would
 * make new dot segments.
 */
#pragma once

#include "policy/rule.h"

enum {
	REQUEST_PATH_LIMIT = 8 * KIB
};

struct request_path {
	char *sent;    /* the whole target, with its query */
	char *decoded; /* no query, no empty segment, and no final slash */
};

/* Takes a target that starts with a slash. Returns NULL, or why it is refused. */
const char *request_path_parse(const char *target, struct request_path *path);
void request_path_free(struct request_path *path);

#define AUTO_REQUEST_PATH CLEANUP(request_path_free) struct request_path

/* `size` bytes with each %XX decoded, but for %00. The caller frees the result. */
char *request_decode(const char *text, size_t size);

/* A decoded path as a rule would spell that path alone. The caller frees the result. */
char *request_spell_path(const char *decoded);

/* Whether a rule with methods covers this request. `path` is decoded. */
bool request_matches(const struct rule *rule, const char *method, const char *path);

/* How many names at the start of the rule's path its server reads without regard to case. */
unsigned request_caseless_names(const struct rule *rule);
