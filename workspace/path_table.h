/* Records of one size, found by a path or another text, and kept in the order of their adding. */
#pragma once

#include <sys/queue.h>

#include "base/table.h"

/* All zeros is an empty table, which must not move once it has a record. */
struct path_table {
	struct table table;
	TAILQ_HEAD(, path_entry) entries;
	size_t bytes; /* that its records and keys take */
};

/* NULL if there is none. */
void *path_table_find(struct path_table *table, const char *key);

/* Adds a record of zeros, for a key that has none. */
void *path_table_add(struct path_table *table, const char *key, size_t size);

/* Adds `key` with an empty record unless it has one, and says whether it did. */
bool path_table_add_once(struct path_table *table, const char *key);

/* The table's own copy of a record's key. */
const char *path_table_key(const void *record);

/* The record after that one, or the first after NULL. */
void *path_table_next(const struct path_table *table, const void *record);

void path_table_remove(struct path_table *table, void *record);
void path_table_free(struct path_table *table);
