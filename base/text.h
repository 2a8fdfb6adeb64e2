/* Text from people and from the guest. */
#pragma once

#include "base/util.h"

/*
 * Copies `text` with every byte that is not part of a printable UTF-8 character as \xNN.
 * Characters that reorder or hide their neighbours are not printable. The copy is cut to fit.
 */
void text_escape(char *out, size_t size, const char *text);

/* Decodes one UTF-8 character and returns its length, or 0 if the bytes are not one. */
size_t text_decode(const char *text, uint32_t *character);

/* True for characters that take no room: joiners, direction marks and their kin. */
bool text_is_invisible(uint32_t character);

/* True for those that text_escape leaves as they are. */
bool text_is_printable(uint32_t character);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

/* Removes one pair of quotes that encloses the whole text, in place. */
char *text_unquote(char *text);

/* Copies `text` whole and returns true, or returns false if it does not fit. */
bool text_copy(char *out, size_t size, const char *text);

/* Reads a decimal number that is all of `text` and at most `limit`. */
bool text_to_number(const char *text, uint64_t limit, uint64_t *number);

/* The number of edits between two words, whatever their case, for suggesting a spelling. */
size_t text_distance(const char *a, const char *b);

/* `text` as one shell word, in quotes only if it needs them. The caller frees it. */
char *text_quote(const char *text);

/* How much of the start of `text` is the name of an environment variable. */
size_t text_variable_length(const char *text);
