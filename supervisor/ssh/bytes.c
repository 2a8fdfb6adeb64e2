#include "supervisor/ssh/bytes.h"

#include <arpa/inet.h>

static struct bytes take(struct bytes *bytes, size_t size)
{
	struct bytes taken = { bytes->data, size };

	if (bytes->broken || size > bytes->size)
		return *bytes = (struct bytes){ .broken = true };
	bytes->data += size;
	bytes->size -= size;
	return taken;
}

uint32_t bytes_take_number(struct bytes *bytes, size_t size)
{
	struct bytes digits = take(bytes, size);
	uint32_t number = 0;

	for (size_t i = 0; i < digits.size; i++)
		number = number << 8 | digits.data[i];
	return number;
}

struct bytes bytes_take_string(struct bytes *bytes)
{
	return take(bytes, bytes_take_number(bytes, 4));
}

bool bytes_are_spent(const struct bytes *bytes)
{
	return !bytes->broken && bytes->size == 0;
}

bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && a.size > 0 && memcmp(a.data, b.data, a.size) == 0;
}

bool bytes_spell(struct bytes bytes, const char *text)
{
	return bytes_equal(bytes, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

void bytes_put_number(struct buffer *out, uint32_t number)
{
	buffer_append(out, &(uint32_t){ htonl(number) }, sizeof(number));
}

void bytes_put_string(struct buffer *out, struct bytes string)
{
	bytes_put_number(out, (uint32_t)string.size);
	buffer_append(out, string.data, string.size);
}
