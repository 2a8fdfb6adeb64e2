/* Versions, and ranges of them as npm, Python, Cargo and Ruby write those. */
#pragma once

#include "base/util.h"

struct version {
	unsigned long parts[4];
	size_t count; /* 0: unknown */
};

/* Reads the numbers, with dots between them, that start at the first digit in `text`. */
struct version version_read(const char *text);

/* Less than, equal to or more than 0. Only the first `count` parts matter. */
int version_compare(const struct version *a, const struct version *b, size_t count);

/* As in "20", "3.12.*", "^18 || >=20.1 <23", ">=3.9,!=3.11.0", "~> 3.2" or "18 - 22". */
bool version_is_in(const struct version *version, const char *range);
