#include "protocol/task/filter.h"

enum {
	ENQ = 0x05, /* asks for the terminal's answerback */
	BEL = 0x07,
	CAN = 0x18, /* ends a sequence, and is in the opening of a ZMODEM transfer */
	SUB = 0x1a,
	ESC = 0x1b,
	DEL = 0x7f,
	C1_FIRST = 0x80,
	C1_LAST = 0x9f,
};

/* Titles, colours, links, progress and the marks of a prompt. One that ends with ; takes more. */
static const char *const commands[] = { "0;",  "1;",   "2;",  "4;",  "8;",  "9;4;", "10;", "11;",
					"12;", "104;", "104", "110", "111", "112",  "133;" };

static void keep(struct filter *filter, const char *data, size_t size)
{
	if (filter->size + size < sizeof(filter->sequence)) {
		memcpy(filter->sequence + filter->size, data, size);
		filter->sequence[filter->size + size] = '\0';
	}
	filter->size = MIN(filter->size + size, sizeof(filter->sequence));
}

static void enter(struct filter *filter, enum filter_state state)
{
	filter->state = state;
	filter->closing = false;
	filter->size = 0;
	filter->sequence[0] = '\0';
}

static void finish(struct filter *filter, bool wanted, const char *start, const char *end,
		   struct buffer *out)
{
	if (wanted && filter->size < sizeof(filter->sequence)) {
		buffer_append(out, start, strlen(start));
		buffer_append(out, filter->sequence, filter->size);
		buffer_append(out, end, strlen(end));
	}
	enter(filter, FILTER_TEXT);
}

static void finish_string(struct filter *filter, const char *end, struct buffer *out)
{
	bool wanted = false;

	FOR_EACH(command, commands)
		wanted |= ends_with(*command, ";")
				  ? after_prefix(filter->sequence, *command) != NULL
				  : equal(filter->sequence, *command);
	if (filter->only_draws)
		wanted = after_prefix(filter->sequence, "8;");
	finish(filter, wanted && filter->state == FILTER_COMMAND, "\033]", end, out);
}

/* Not printing, and not the reports that would type a title of the guest's choosing. */
static bool is_harmless_control(const struct filter *filter, char final)
{
	const char *sequence = filter->sequence;
	long number = strtol(sequence, NULL, 10);

	/* Moving the cursor, erasing, scrolling and styles. */
	if (filter->only_draws)
		return strchr("@ABCDEFGHJKLMPSTX`dfm", final) &&
		       sequence[strspn(sequence, "0123456789:;")] == final;
	return final != 'i' && (final != 't' || (number != 20 && number != 21));
}

static void take_escape(struct filter *filter, char c, struct buffer *out)
{
	if (filter->size == 0 && c == '[') {
		enter(filter, FILTER_CONTROL);
	} else if (filter->size == 0 && c == ']') {
		enter(filter, FILTER_COMMAND);
	} else if (filter->size == 0 && strchr("PX^_k", c)) {
		enter(filter, FILTER_STRING);
	} else {
		keep(filter, &c, 1);
		/*
		 * ESC % would leave UTF-8, after which the bytes of a character could be controls.
		 */
		if (c >= '0')
			finish(filter,
			       filter->only_draws ? strchr("78DEM", *filter->sequence) != NULL
						  : *filter->sequence != '%',
			       "\033", "", out);
	}
}

static void take_ascii(struct filter *filter, char c, struct buffer *out)
{
	bool in_string = filter->state >= FILTER_COMMAND;

	if (filter->closing && c == '\\') {
		finish_string(filter, "\033\\", out);
		return;
	}
	if (filter->closing) {
		enter(filter, FILTER_ESCAPE);
		in_string = false;
	}
	if (c == ESC && in_string) {
		filter->closing = true;
	} else if (c == ESC || c == CAN || c == SUB) {
		enter(filter, c == ESC ? FILTER_ESCAPE : FILTER_TEXT);
	} else if (c == BEL && filter->state == FILTER_COMMAND) {
		finish_string(filter, "\a", out);
	} else if (in_string) {
		keep(filter, &c, c >= ' ' && c != DEL);
	} else if (c < ' ' || c == DEL || filter->state == FILTER_TEXT) {
		buffer_append(out, &c, c != ENQ);
	} else if (filter->state == FILTER_ESCAPE) {
		take_escape(filter, c, out);
	} else {
		keep(filter, &c, 1);
		if (c >= '@')
			finish(filter, is_harmless_control(filter, c), "\033[", "", out);
	}
}

/* A whole character beyond ASCII. Terminals take U+0080 to U+009F for ESC and a letter. */
static void take_character(struct filter *filter, const char *text, struct buffer *out)
{
	uint8_t second = (uint8_t)text[1];

	if ((uint8_t)*text == 0xc2 && second <= C1_LAST) {
		take_ascii(filter, ESC, out);
		take_ascii(filter, (char)(second - C1_FIRST + '@'), out);
	} else if (filter->state >= FILTER_COMMAND && !filter->closing) {
		keep(filter, text, strlen(text));
	} else {
		enter(filter, FILTER_TEXT);
		buffer_append(out, text, strlen(text));
	}
}

/* Of the character that starts so, or 0 if none does. */
static size_t full_length(const char *start)
{
	uint8_t first = (uint8_t)start[0], second = (uint8_t)start[1];

	if (first < 0xc2 || first > 0xf4 ||
	    (second && ((first == 0xe0 && second < 0xa0) || (first == 0xed && second > 0x9f) ||
			(first == 0xf0 && second < 0x90) || (first == 0xf4 && second > 0x8f))))
		return 0;
	return 2U + (first >= 0xe0) + (first >= 0xf0);
}

/* What is not UTF-8 becomes U+FFFD, as the terminal would show it. */
static void take_byte(struct filter *filter, char c, struct buffer *out)
{
	static const char replacement[] = "\xef\xbf\xbd";
	char *pending = filter->character;

	if (*pending && ((uint8_t)c & 0xc0) != 0x80) {
		take_character(filter, replacement, out);
		memset(pending, 0, sizeof(filter->character));
	}
	if ((uint8_t)c < C1_FIRST) {
		take_ascii(filter, c, out);
		return;
	}
	pending[strlen(pending)] = c;
	if (strlen(pending) < full_length(pending))
		return;
	take_character(filter, full_length(pending) ? pending : replacement, out);
	memset(pending, 0, sizeof(filter->character));
}

void filter_feed(struct filter *filter, const char *data, size_t size, struct buffer *out)
{
	for (size_t i = 0; i < size; i++)
		take_byte(filter, data[i], out);
}
