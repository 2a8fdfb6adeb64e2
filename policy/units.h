/* Sizes and durations as people write them. */
#pragma once

#include "base/util.h"

/* 512M, 4G, 4GiB, 4 GB, 1.5g: all powers of 1024. A unit is required. */
bool units_parse_size(const char *text, uint64_t *bytes);

/* 500ms, 30s, 10m, 2h, 7d, 1w, 1h30m. A number alone is seconds. */
bool units_parse_duration(const char *text, uint64_t *milliseconds);

/* Roughly, for a listing: 1.5G, and 6d23h. The caller frees these. */
char *units_format_size(uint64_t bytes);
char *units_format_span(int64_t seconds);
