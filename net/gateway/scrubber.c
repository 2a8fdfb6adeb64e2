#include "net/gateway/scrubber.h"

struct swap {
	const char *real, *shown;
	size_t size;	  /* of the real one */
	const char *next; /* where it next stands in the bytes at hand, or their end */
};

struct swaps {
	struct swap *items;
	size_t count;
};

static void add_swap(struct swaps *swaps, const char *real, const char *shown)
{
	if (!real)
		return;
	swaps->items = xresize(swaps->items, swaps->count + 1, sizeof(*swaps->items));
	swaps->items[swaps->count++] = (struct swap){ real, shown, strlen(real) };
}

/* Listed anew each time, since a value can be replaced while a response is under way. */
static struct swaps list_swaps(const struct scrubber *scrubber)
{
	struct swaps swaps = {};

	FOR_EACH_HELD(secret, scrubber->vault, scrubber->secrets) {
		add_swap(&swaps, secret->value, secret->terms->placeholder);
		add_swap(&swaps, secret->previous, secret->terms->placeholder);
	}
	for (size_t i = 0; i < scrubber->encoded.count; i += 2)
		add_swap(&swaps, scrubber->encoded.items[i], scrubber->encoded.items[i + 1]);
	return swaps;
}

/* The longest of those that stand first at or after `data`, or NULL. */
static const struct swap *find_first(const struct swaps *swaps, const char *data, const char *end)
{
	const struct swap *first = NULL;

	for (size_t i = 0; i < swaps->count; i++) {
		struct swap *swap = &swaps->items[i];

		if (!swap->next || swap->next < data)
			swap->next =
				memmem(data, (size_t)(end - data), swap->real, swap->size) ?: end;
		if (swap->next < end && (!first || swap->next < first->next ||
					 (swap->next == first->next && swap->size > first->size)))
			first = swap;
	}
	return first;
}

/* How many of the last bytes could be the start of a value. */
static size_t count_doubtful(const struct swaps *swaps, const char *data, const char *end)
{
	size_t most = 0;

	for (size_t i = 0; i < swaps->count; i++) {
		const struct swap *swap = &swaps->items[i];

		for (size_t size = MIN(swap->size - 1, (size_t)(end - data)); size > most; size--)
			if (memcmp(end - size, swap->real, size) == 0)
				most = size;
	}
	return most;
}

static void put_shown(const struct swap *swap, bool keeps_length, struct buffer *out)
{
	size_t size = strlen(swap->shown);

	buffer_append(out, swap->shown, keeps_length ? MIN(size, swap->size) : size);
	for (; keeps_length && size < swap->size; size++)
		buffer_append(out, "*", 1);
}

/* Returns how many bytes at the end it has left, which is none if `last`. */
static size_t scrub(const struct scrubber *scrubber, const char *data, size_t size,
		    bool keeps_length, bool last, struct buffer *out)
{
	struct swaps swaps = list_swaps(scrubber);
	const char *end = data + size;

	for (const struct swap *swap; (swap = find_first(&swaps, data, end));) {
		buffer_append(out, data, (size_t)(swap->next - data));
		put_shown(swap, keeps_length, out);
		data = swap->next + swap->size;
	}

	size_t left = last ? 0 : count_doubtful(&swaps, data, end);

	buffer_append(out, data, (size_t)(end - data) - left);
	free(swaps.items);
	return left;
}

void scrubber_feed(struct scrubber *scrubber, const char *data, size_t size, struct buffer *out)
{
	struct buffer *held = &scrubber->held;

	if (!scrubber->secrets) {
		buffer_append(out, data, size);
		return;
	}
	buffer_append(held, data, size);

	size_t left = scrub(scrubber, held->data, held->size, scrubber->keeps_length,
			    scrubber->prompt, out);

	buffer_consume(held, held->size - left);
}

void scrubber_finish(struct scrubber *scrubber, struct buffer *out)
{
	buffer_append(out, scrubber->held.data, scrubber->held.size);
	buffer_free(&scrubber->held);
}

char *scrubber_clean_text(const struct scrubber *scrubber, const char *text)
{
	struct buffer out = {};

	scrub(scrubber, text, strlen(text), false, true, &out);
	return out.data;
}

void scrubber_clean_head(const struct scrubber *scrubber, struct head *head)
{
	if (!scrubber->secrets)
		return;
	FOR_EACH_FIELD(field, head) {
		AUTO_FREE char *name = field->name, *value = field->value;

		field->name = scrubber_clean_text(scrubber, name);
		field->value = scrubber_clean_text(scrubber, value);
	}
}

void scrubber_free(struct scrubber *scrubber)
{
	strings_free(&scrubber->encoded);
	buffer_free(&scrubber->held);
}
