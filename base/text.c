#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

bool text_is_invisible(uint32_t character)
{
	static const struct {
		uint32_t first, last;
	} ranges[] = {
		{ 0x00ad, 0x00ad },   { 0x034f, 0x034f },   { 0x061c, 0x061c },
		{ 0x115f, 0x1160 },   { 0x17b4, 0x17b5 },   { 0x180b, 0x180f },
		{ 0x200b, 0x200f },   { 0x2028, 0x202e },   { 0x2060, 0x206f },
		{ 0x3164, 0x3164 },   { 0xfe00, 0xfe0f },   { 0xfeff, 0xfeff },
		{ 0xffa0, 0xffa0 },   { 0xfff0, 0xfff8 },   { 0x1bca0, 0x1bca3 },
		{ 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
	};

	FOR_EACH(range, ranges)
		if (character >= range->first && character <= range->last)
			return true;
	return false;
}

bool text_is_printable(uint32_t character)
{
	return character >= 0x20 && (character < 0x7f || character >= 0xa0) &&
	       !text_is_invisible(character);
}

void text_escape(char *out, size_t size, const char *text)
{
	size_t used = 0;

	while (*text && used + sizeof("\\xNN") <= size) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length > 0 && text_is_printable(character)) {
			memcpy(out + used, text, length);
			used += length;
			text += length;
		} else {
			used += (size_t)snprintf(out + used, size - used, "\\x%02x",
						 (unsigned char)*text++);
		}
	}
	out[used] = '\0';
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
		text[end - 1] = '\0';
	return text;
}

char *text_unquote(char *text)
{
	if (*text != '"' && *text != '\'')
		return text;

	char *closing = strchr(text + 1, *text);

	if (!closing || closing[1])
		return text;
	*closing = '\0';
	return text + 1;
}

bool text_copy(char *out, size_t size, const char *text)
{
	size_t length = strlen(text);

	if (length >= size)
		return false;
	memcpy(out, text, length + 1);
	return true;
}

bool text_to_number(const char *text, uint64_t limit, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*number = strtoull(text, &end, 10);
	return errno == 0 && !*end && *number <= limit;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = xalloc((length + 1) * sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differ =
				tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}

char *text_quote(const char *text)
{
	struct buffer word = {};
	bool plain = *text;

	for (const char *c = text; *c; c++)
		plain = plain && (isalnum((unsigned char)*c) || strchr("@%+=:,./_-", *c));
	if (plain)
		return xstrdup(text);
	buffer_append(&word, "'", 1);
	for (; *text; text++)
		buffer_append(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	buffer_append(&word, "'", 1);
	return word.data;
}

size_t text_variable_length(const char *text)
{
	size_t length = 0;

	while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
	       (length > 0 && isdigit((unsigned char)text[length])))
		length++;
	return length;
}
