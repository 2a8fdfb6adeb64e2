#include "base/table.h"

#include <sys/random.h>

#include "base/alloc.h"
#include "base/log.h"

static uint64_t mix(uint64_t state, uint64_t input)
{
	unsigned __int128 product = (unsigned __int128)(state ^ input) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t table_hash(struct table *table, uint64_t number, const char *text)
{
	while (!table->secret)
		if (getrandom(&table->secret, sizeof(table->secret), 0) < 0)
			die("cannot get random bytes: %m");

	uint64_t hash = mix(table->secret, number);

	for (; *text; text++)
		hash = mix(hash, (unsigned char)*text);
	return mix(hash, table->secret);
}

static struct table_link **bucket(const struct table *table, uint64_t hash)
{
	return &table->buckets[hash & (table->size - 1)];
}

static void insert(struct table *table, struct table_link *link)
{
	link->next = *bucket(table, link->hash);
	*bucket(table, link->hash) = link;
}

static void grow(struct table *table)
{
	AUTO_FREE struct table_link **old = table->buckets;
	size_t old_size = table->size;

	table->size = MAX(2 * old_size, 64);
	table->buckets = xalloc(table->size * sizeof(struct table_link *));
	for (size_t i = 0; i < old_size; i++)
		for (struct table_link *link = old[i], *next; link; link = next) {
			next = link->next;
			insert(table, link);
		}
}

void table_add(struct table *table, struct table_link *link, uint64_t hash)
{
	if (table->count == table->size)
		grow(table);
	link->hash = hash;
	insert(table, link);
	table->count++;
}

void table_remove(struct table *table, struct table_link *link)
{
	struct table_link **place = bucket(table, link->hash);

	while (*place != link)
		place = &(*place)->next;
	*place = link->next;
	table->count--;
}

struct table_link *table_next(const struct table *table, struct table_link *link, uint64_t hash)
{
	if (table->size == 0)
		return NULL;
	link = link ? link->next : *bucket(table, hash);
	while (link && link->hash != hash)
		link = link->next;
	return link;
}

void table_clear(struct table *table, void (*release)(struct table_link *link))
{
	for (size_t i = 0; i < table->size; i++)
		for (struct table_link *link = table->buckets[i], *next; link; link = next) {
			next = link->next;
			release(link);
		}
	free(table->buckets);
	*table = (struct table){};
}
