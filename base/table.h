/*
 * A hash table of links that live inside their items. The guest chooses many of the keys, so
 * each table hashes with a secret of its own.
 */
#pragma once

#include "base/util.h"

struct table_link {
	struct table_link *next;
	uint64_t hash;
};

/* All zeros is an empty table. */
struct table {
	struct table_link **buckets;
	size_t size;
	size_t count;
	uint64_t secret;
};

uint64_t table_hash(struct table *table, uint64_t number, const char *text);

void table_add(struct table *table, struct table_link *link, uint64_t hash);
void table_remove(struct table *table, struct table_link *link);

/* The next link with this hash after `link`, or the first if that is NULL. */
struct table_link *table_next(const struct table *table, struct table_link *link, uint64_t hash);

/* Empties the table, passing each link to `release`. */
void table_clear(struct table *table, void (*release)(struct table_link *link));
