/* What jansson leaves to its users. */
#pragma once

#include <jansson.h>

#include "base/util.h"

#define AUTO_JSON CLEANUP(json_decrefp) json_t

/* Any text, as a JSON string that is safe to print: what is not printable UTF-8 becomes \xNN. */
json_t *json_escaped(const char *text);

/* The same, but null for no text or an empty one. */
json_t *json_escaped_or_null(const char *text);

/* The string at that key, or an empty one. */
const char *json_get_text(const json_t *object, const char *key);

/* On standard output, indented and in ASCII, with a line end. */
void json_print(const json_t *value);
