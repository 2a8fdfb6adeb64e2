/*
 * What a request to a model's API may ask for. A format is a JSON object of named shapes, of which
 * "query" and "body" are those of the request. A shape allows
 *
 *   "GLOB"               a string that matches; "!GLOB" refuses one, in any case of letters
 *   "$NAME"              what the shape of that name does; $any and $number are built in
 *   true, false, null    itself
 *   [SHAPE, ...]         what the first one that fits does
 *   {"FIELD": SHAPE}     an object with only such fields; it fits if its "type" does. "*" stands
 *                        for any other field in lower case, and "$required" lists some.
 *
 * A list in the request is allowed if each of its items is, and a null counts as left out.
 */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

/* These return NULL, or what is wrong, to be freed. */

char *format_validate(const json_t *format);

/* `query` is what follows the question mark. */
char *format_check_query(const json_t *format, const char *query);

/* Half of a surrogate pair, which parsers read in different ways, becomes U+FFFD in `body`. */
char *format_check_body(const json_t *format, struct buffer *body);

bool format_takes_body(const json_t *format);
