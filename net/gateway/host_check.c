#include "net/gateway/host_check.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"

static int append(struct host_check_text *to, const char *data, size_t size)
{
	size_t used = strlen(to->text), kept = MIN(size, sizeof(to->text) - 1 - used);

	memcpy(to->text + used, data, kept);
	to->text[used + kept] = '\0';
	to->size += size;
	return HPE_OK;
}

static int refuse(struct host_check *http, const char *what, const char *text)
{
	snprintf(http->problem, sizeof(http->problem), "%s%.200s", what, text);
	return -1;
}

static int on_url(llhttp_t *parser, const char *data, size_t size)
{
	struct host_check *http = parser->data;

	if (!http->in_head) {
		http->in_head = true;
		http->held = data;
		http->hosts = 0;
		http->url = (struct host_check_text){};
	}
	return append(&http->url, data, size);
}

static int on_field(llhttp_t *parser, const char *data, size_t size)
{
	return append(&((struct host_check *)parser->data)->field, data, size);
}

static int on_value(llhttp_t *parser, const char *data, size_t size)
{
	return append(&((struct host_check *)parser->data)->value, data, size);
}

static bool names_host(const struct host_check *http, const char *authority)
{
	struct rule rule;

	return !rule_parse(authority, RULE_ALLOW, &rule) && rule.kind == RULE_NAME &&
	       !*rule.methods && equal(rule.name, http->name);
}

static int on_header(llhttp_t *parser)
{
	struct host_check *http = parser->data;
	const char *value = text_trim(http->value.text);

	if (strcasecmp(http->field.text, "host") == 0) {
		if (http->value.size >= sizeof(http->value.text) || !names_host(http, value))
			return refuse(http, "an HTTP request for ", value);
		http->hosts++;
	}
	http->field = http->value = (struct host_check_text){};
	return HPE_OK;
}

/* A server prefers the host in an absolute URL to the Host header. */
static bool url_stays_on_host(const struct host_check *http)
{
	struct host_check_text url = http->url;
	char *authority = (char *)after_prefix(url.text, "http://");

	if (!authority)
		return *url.text == '/' || equal(url.text, "*");
	if (!strchr(authority, '/') && url.size >= sizeof(url.text))
		return false;
	return names_host(http, strsep(&authority, "/"));
}

static int on_head(llhttp_t *parser)
{
	struct host_check *http = parser->data;

	if (parser->method == HTTP_CONNECT || !url_stays_on_host(http))
		return refuse(http, "an HTTP request for ", http->url.text);
	if (http->hosts != 1)
		return refuse(http, "an HTTP request without exactly one Host header", "");
	if (http->requests++ == 0)
		http->wants_upgrade = parser->upgrade;
	http->in_head = false;
	return HPE_OK;
}

static const llhttp_settings_t callbacks = {
	.on_url = on_url,
	.on_header_field = on_field,
	.on_header_value = on_value,
	.on_header_value_complete = on_header,
	.on_headers_complete = on_head,
};

void host_check_init(struct host_check *http, const char *name)
{
	*http = (struct host_check){ .name = name };
	llhttp_init(&http->parser, HTTP_REQUEST, &callbacks);
	http->parser.data = http;
}

ssize_t host_check_feed(struct host_check *http, const char *data, size_t size)
{
	const char *next = data, *end = data + size;
	llhttp_errno_t error;

	http->held = data;
	/* Asking for an upgrade changes nothing until the server agrees. */
	while ((error = llhttp_execute(&http->parser, next, (size_t)(end - next))) ==
	       HPE_PAUSED_UPGRADE) {
		next = llhttp_get_error_pos(&http->parser);
		llhttp_resume_after_upgrade(&http->parser);
	}
	if (error != HPE_OK)
		return *http->problem ? -1
				      : refuse(http, "neither TLS nor valid HTTP/1: ",
					       llhttp_get_error_reason(&http->parser));
	if (http->requests == 0)
		return 0;
	return http->in_head ? http->held - data : (ssize_t)size;
}
