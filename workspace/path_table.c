#include "workspace/path_table.h"

#include "base/alloc.h"

struct path_entry {
	struct table_link link;
	TAILQ_ENTRY(path_entry) order;
	size_t record_size;
	_Alignas(uint64_t) char data[]; /* the record, and then the key */
};

static struct path_entry *entry_of(const void *record)
{
	return container_of(record, struct path_entry, data);
}

static size_t size_of(size_t record_size, const char *key)
{
	return sizeof(struct path_entry) + record_size + strlen(key) + 1;
}

const char *path_table_key(const void *record)
{
	return (const char *)record + entry_of(record)->record_size;
}

void *path_table_find(struct path_table *table, const char *key)
{
	if (table->table.count == 0)
		return NULL;

	uint64_t hash = table_hash(&table->table, 0, key);

	for (struct table_link *link = NULL; (link = table_next(&table->table, link, hash));) {
		struct path_entry *entry = container_of(link, struct path_entry, link);

		if (equal(path_table_key(entry->data), key))
			return entry->data;
	}
	return NULL;
}

void *path_table_add(struct path_table *table, const char *key, size_t size)
{
	struct path_entry *entry = xalloc(size_of(size, key));

	if (table->table.count == 0)
		TAILQ_INIT(&table->entries);
	entry->record_size = size;
	memcpy(entry->data + size, key, strlen(key) + 1);
	table_add(&table->table, &entry->link, table_hash(&table->table, 0, key));
	TAILQ_INSERT_TAIL(&table->entries, entry, order);
	table->bytes += size_of(size, key);
	return entry->data;
}

bool path_table_add_once(struct path_table *table, const char *key)
{
	return !path_table_find(table, key) && path_table_add(table, key, 0);
}

void *path_table_next(const struct path_table *table, const void *record)
{
	struct path_entry *next =
		record ? TAILQ_NEXT(entry_of(record), order) : TAILQ_FIRST(&table->entries);

	return next ? next->data : NULL;
}

void path_table_remove(struct path_table *table, void *record)
{
	struct path_entry *entry = entry_of(record);

	table->bytes -= size_of(entry->record_size, path_table_key(record));
	table_remove(&table->table, &entry->link);
	TAILQ_REMOVE(&table->entries, entry, order);
	free(entry);
}

static void free_entry(struct table_link *link)
{
	free(container_of(link, struct path_entry, link));
}

void path_table_free(struct path_table *table)
{
	table_clear(&table->table, free_entry);
	*table = (struct path_table){};
}
