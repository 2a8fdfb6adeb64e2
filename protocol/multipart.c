#include "protocol/multipart.h"

enum {
	PIECE = 64 * KIB,
	HEAD_LIMIT = 16 * KIB,
	BOUNDARY_LIMIT = 200,
};

static char *find_parameter(const char *text, const char *name)
{
	const char *value = strcasestr(text, name);

	if (!value)
		return NULL;
	value += strlen(name);
	return *value == '"' ? xstrndup(value + 1, strcspn(value + 1, "\"\r"))
			     : xstrndup(value, strcspn(value, "; \r"));
}

bool multipart_open(struct multipart *form, int fd, const char *content_type)
{
	AUTO_FREE char *boundary = find_parameter(content_type, "boundary=");

	*form = (struct multipart){ fd, xformat("\r\n--%s", boundary ?: "") };
	buffer_append_text(&form->data, "\r\n");
	return boundary && *boundary && strlen(boundary) <= BOUNDARY_LIMIT;
}

void multipart_close(struct multipart *form)
{
	free(form->delimiter);
	buffer_free(&form->data);
}

static bool fill(struct multipart *form)
{
	char piece[PIECE];
	ssize_t size = TEMP_FAILURE_RETRY(read(form->fd, piece, sizeof(piece)));

	buffer_append(&form->data, piece, (size_t)MAX(size, 0));
	return size > 0;
}

ssize_t multipart_read(struct multipart *form, const char **data)
{
	size_t length = strlen(form->delimiter);

	buffer_consume(&form->data, form->taken);
	form->taken = 0;
	while (form->data.size < length)
		if (!fill(form))
			return -1;

	const char *end = memmem(form->data.data, form->data.size, form->delimiter, length);

	*data = form->data.data;
	form->taken = end ? (size_t)(end - *data) : form->data.size - length + 1;
	return (ssize_t)form->taken;
}

/* Browsers, and so fetch, write these three characters of a name so. */
static char *decode_name(char *name)
{
	static const char *const codes[] = { "%22\"", "%0D\r", "%0A\n" };

	FOR_EACH(code, codes)
		for (char *at = name; at && (at = memmem(at, strlen(at), *code, 3)); at++) {
			*at = (*code)[3];
			memmove(at + 1, at + 3, strlen(at + 3) + 1);
		}
	return name;
}

enum multipart_step multipart_next(struct multipart *form, char **file_name)
{
	const char *data, *end = NULL;
	ssize_t size;

	*file_name = NULL;
	while ((size = multipart_read(form, &data)) > 0)
		;
	if (size < 0)
		return MULTIPART_DAMAGED;
	buffer_consume(&form->data, strlen(form->delimiter));
	while (!after_prefix(form->data.data, "--") && !(end = strstr(form->data.data, "\r\n\r\n")))
		if (form->data.size > HEAD_LIMIT || !fill(form))
			return MULTIPART_DAMAGED;
	if (after_prefix(form->data.data, "--"))
		return MULTIPART_END;

	AUTO_FREE char *head = xstrndup(form->data.data, (size_t)(end - form->data.data));

	*file_name = decode_name(find_parameter(head, " filename="));
	form->taken = strlen(head) + strlen("\r\n\r\n");
	return MULTIPART_PART;
}
