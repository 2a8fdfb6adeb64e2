#include "protocol/report.h"

static void pack(const struct report *report, size_t field_limit, struct buffer *out)
{
	FOR_EACH(field, report->fields) {
		const char *text = *field ?: "";

		buffer_append(out, text, strnlen(text, field_limit));
		buffer_append(out, "", 1);
	}
}

void report_write(int fd, const struct report *report)
{
	AUTO_BUFFER struct buffer packed = {};

	pack(report, PATH_MAX, &packed);
	message_send(fd, report->kind, packed.data, packed.size);
}

void report_put(struct channel *channel, const struct report *report)
{
	AUTO_BUFFER struct buffer packed = {};

	pack(report, REPORT_SIZE_LIMIT, &packed);
	channel_put(channel, report->kind, packed.data, packed.size);
}

bool report_read(const struct message *message, struct report *report)
{
	const char *next = message->data, *end = next + message->size;

	if (message->type >= REPORT_KIND_COUNT)
		return false;
	report->kind = message->type;
	FOR_EACH(field, report->fields) {
		const char *nul = memchr(next, '\0', (size_t)(end - next));

		if (!nul)
			return false;
		*field = next;
		next = nul + 1;
	}
	return true;
}
