#include "cli/serve/incoming.h"

#include "base/io.h"

static struct incoming *message_of(llhttp_t *parser)
{
	return container_of(parser, struct incoming, parser);
}

static int gather(struct incoming *message, struct buffer *part, const char *data, size_t size)
{
	buffer_append(part, data, size);
	message->is_too_large |=
		message->head.size + message->text.size + message->value.size > HEAD_SIZE_LIMIT;
	return message->is_too_large ? HPE_USER : HPE_OK;
}

static int on_text(llhttp_t *parser, const char *data, size_t size)
{
	return gather(message_of(parser), &message_of(parser)->text, data, size);
}

static int on_value(llhttp_t *parser, const char *data, size_t size)
{
	return gather(message_of(parser), &message_of(parser)->value, data, size);
}

static int on_target(llhttp_t *parser)
{
	struct incoming *message = message_of(parser);

	message->head.target = xstrdup(message->text.data ?: "");
	buffer_free(&message->text);
	return HPE_OK;
}

/* Trailers are dropped. */
static int on_field(llhttp_t *parser)
{
	struct incoming *message = message_of(parser);

	if (!message->has_head &&
	    !head_add(&message->head, message->text.data ?: "", message->value.data ?: ""))
		message->is_too_large = true;
	buffer_free(&message->text);
	buffer_free(&message->value);
	return message->is_too_large ? -1 : HPE_OK;
}

static int on_head(llhttp_t *parser)
{
	struct incoming *message = message_of(parser);

	if (parser->type == HTTP_REQUEST)
		message->head.method = xstrdup(llhttp_method_name((llhttp_method_t)parser->method));
	message->head.status = parser->status_code;
	message->has_head = true;
	return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
	buffer_append(&message_of(parser)->body, data, size);
	return HPE_OK;
}

static int on_end(llhttp_t *parser)
{
	message_of(parser)->is_whole = true;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_url = on_text,
	.on_url_complete = on_target,
	.on_header_field = on_text,
	.on_header_value = on_value,
	.on_header_value_complete = on_field,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_end,
};

/* As far as the input goes, or to the next pause. */
static bool parse(struct incoming *message)
{
	struct buffer *input = &message->link->input;

	buffer_append(input, "", 0);

	llhttp_errno_t error = llhttp_execute(&message->parser, input->data, input->size);

	if (error == HPE_PAUSED) {
		buffer_consume(input,
			       (size_t)(llhttp_get_error_pos(&message->parser) - input->data));
		llhttp_resume(&message->parser);
	} else {
		buffer_consume(input, input->size);
	}
	return error == HPE_OK || error == HPE_PAUSED;
}

bool incoming_read_head(struct incoming *message, struct link *link, llhttp_type_t type,
			int64_t deadline_ms)
{
	*message = (struct incoming){ .link = link };
	llhttp_init(&message->parser, type, &callbacks);
	while (parse(message) && !message->has_head)
		if (now_ms() > deadline_ms || link_fill(link) <= 0)
			return false;
	return message->has_head;
}

bool incoming_read_more(struct incoming *message)
{
	for (size_t before = message->body.size; !message->is_whole;) {
		if (!parse(message))
			return false;
		if (message->is_whole || message->body.size > before)
			break;
		if (link_fill(message->link) <= 0)
			return false;
	}
	return true;
}

void incoming_free(struct incoming *message)
{
	head_free(&message->head);
	buffer_free(&message->text);
	buffer_free(&message->value);
	buffer_free(&message->body);
}
