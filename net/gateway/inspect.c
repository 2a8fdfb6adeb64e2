#include "net/gateway/inspect.h"

#include <ctype.h>
#include <stdio.h>

enum {
	TLS_HANDSHAKE = 0x16,
	TLS_MAJOR = 3
};

void inspector_init(struct inspector *inspector, const char *name, uint16_t port)
{
	*inspector = (struct inspector){
		.name = name,
		.port = port,
		.protocol = name ? PROTOCOL_UNKNOWN : PROTOCOL_OPAQUE,
	};
	host_check_init(&inspector->http, name);
}

void inspector_free(struct inspector *inspector)
{
	hello_destroy(inspector->hello);
	inspector->hello = NULL;
}

static ssize_t refuse(struct inspector *inspector, const char *what, const char *text)
{
	snprintf(inspector->problem, sizeof(inspector->problem), "%s%.400s", what, text);
	return -1;
}

/* HTTP/1 starts with a word in capitals and a space, on a line that names the version. */
static enum protocol recognize_text(const char *data, size_t size)
{
	const char *end = data + size, *word = data;

	while (word < end && (*word == '\r' || *word == '\n'))
		word++;

	const char *c = word;

	while (c < end && (isupper((unsigned char)*c) || (*c == '-' && c > word)))
		c++;
	if (c < end && (c == word || *c != ' '))
		return PROTOCOL_OPAQUE;

	const char *line_end = memchr(c, '\n', (size_t)(end - c));

	if (memmem(c, (size_t)((line_end ?: end) - c), " HTTP/1.", strlen(" HTTP/1.")))
		return PROTOCOL_HTTP;
	return line_end ? PROTOCOL_OPAQUE : PROTOCOL_UNKNOWN;
}

static enum protocol recognize(const struct inspector *inspector, const char *data, size_t size)
{
	if (*data == TLS_HANDSHAKE && (size == 1 || data[1] == TLS_MAJOR))
		return size == 1 ? PROTOCOL_UNKNOWN : PROTOCOL_TLS;
	return port_is_web(inspector->port) ? PROTOCOL_HTTP : recognize_text(data, size);
}

/* These two take the bytes that are new, and return how many of them may go. */
static ssize_t check_tls(struct inspector *inspector, const char *data, size_t size)
{
	char name[HOST_NAME_SIZE];

	if (!inspector->hello)
		inspector->hello = hello_create();

	enum hello_result result = hello_feed(inspector->hello, data, size, name);

	if (result == HELLO_INCOMPLETE)
		return 0;
	if (result == HELLO_INVALID)
		return refuse(inspector, "a TLS ClientHello that is not valid", "");
	if (!equal(name, inspector->name))
		return refuse(inspector, *name ? "TLS for " : "TLS without a server name", name);
	inspector_free(inspector);
	inspector->protocol = PROTOCOL_OPAQUE;
	return (ssize_t)size;
}

static ssize_t check_http(struct inspector *inspector, const char *data, size_t size)
{
	ssize_t passed = host_check_feed(&inspector->http, data, size);

	return passed < 0 ? refuse(inspector, "", inspector->http.problem) : passed;
}

ssize_t inspector_check(struct inspector *inspector, const char *held, size_t size, bool last)
{
	size_t old = inspector->parsed;
	ssize_t passed = 0;

	if (size == 0)
		return 0;
	if (inspector->protocol == PROTOCOL_UNKNOWN)
		inspector->protocol = recognize(inspector, held, size);
	if (inspector->protocol == PROTOCOL_OPAQUE)
		return (ssize_t)size;
	if (inspector->protocol != PROTOCOL_UNKNOWN && size > old) {
		passed = (inspector->protocol == PROTOCOL_TLS ? check_tls : check_http)(
			inspector, held + old, size - old);
		if (passed < 0)
			return passed;
		if (passed > 0)
			passed += (ssize_t)old;
		inspector->parsed = size - (size_t)passed;
	}
	if (passed == 0 && last)
		return refuse(inspector, "an opening that was cut short or is longer than 64 KiB",
			      "");
	return passed;
}

void inspector_see_reply(struct inspector *inspector, const char *data, size_t size)
{
	char *start = inspector->reply_start;

	for (size_t used = strlen(start); size > 0 && used < sizeof(inspector->reply_start) - 1;
	     size--)
		start[used++] = (char)(*data++ ?: '?');
	if (inspector->http.wants_upgrade && equal(start, "HTTP/1.1 101"))
		inspector->protocol = PROTOCOL_OPAQUE;
}

bool inspector_wants_reply(const struct inspector *inspector)
{
	return strlen(inspector->reply_start) < sizeof(inspector->reply_start) - 1;
}
