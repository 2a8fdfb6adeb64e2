#include "net/gateway/api.h"

#include <strings.h>

#include "base/text.h"
#include "policy/format.h"

#define TOO_LONG "its body is longer than 100 MiB"

void api_free(struct api_request *request)
{
	if (request->body.data)
		request->gateway->held_bytes -= request->body.capacity;
	buffer_free(&request->body);
	request->taken = 0;
}

void api_hold(struct api_request *request, const void *data, size_t size)
{
	struct buffer *body = &request->body;
	size_t *total = &request->gateway->held_bytes, before = body->capacity;

	if (request->stage != API_ARRIVING)
		return;
	if (size > API_BODY_LIMIT - body->size)
		request->stage = API_TOO_LONG;
	else
		buffer_append(body, data, size);
	*total += body->capacity - before;
	if (*total > API_HELD_LIMIT)
		request->stage = API_CROWDED_OUT;
	if (request->stage != API_ARRIVING)
		api_free(request);
}

void api_end(struct api_request *request, const struct head *trailers)
{
	request->has_trailers = trailers->count > 0;
	if (request->stage == API_ARRIVING)
		request->stage = API_ARRIVED;
}

size_t api_take(struct api_request *request, void *data, size_t room)
{
	size_t size = MIN(room, request->body.size - request->taken);

	memcpy(data, (request->body.data ?: "") + request->taken, size);
	request->taken += size;
	if (request->taken == request->body.size)
		api_free(request);
	return size;
}

/* By another type or charset, the server would read the same bytes as something else. */
static bool says_json(const struct head *head)
{
	AUTO_STRINGS struct strings parts = {};

	strings_add_split(&parts, head_find(head, "content-type") ?: "", ";");
	return head_count(head, "content-type") == 1 && parts.count > 0 &&
	       strcasecmp(parts.items[0], "application/json") == 0 &&
	       (parts.count == 1 ||
		(parts.count == 2 && strcasecmp(parts.items[1], "charset=utf-8") == 0));
}

static struct api_refusal check_head(const json_t *format, const struct head *head)
{
	const char *query = strchr(head->target, '?'), *length = head_find(head, "content-length");
	char *problem = query ? format_check_query(format, query + 1) : NULL;

	if (problem)
		return (struct api_refusal){ 400, problem };
	if (head_find(head, "upgrade"))
		return (struct api_refusal){ 400, xstrdup("an upgrade would not be checked") };
	FOR_EACH_FIELD(field, head)
		if (field_is(field, "content-encoding") &&
		    strcasecmp(field->value, "identity") != 0)
			return (struct api_refusal){ 415,
						     xstrdup("its body has a Content-Encoding") };
	if (format_takes_body(format) && !says_json(head))
		return (struct api_refusal){
			400, xstrdup("its Content-Type is not application/json, in UTF-8")
		};
	if (length && !text_to_number(length, API_BODY_LIMIT, &(uint64_t){ 0 }))
		return (struct api_refusal){ 413, xstrdup(TOO_LONG) };
	return (struct api_refusal){};
}

static char *check_body(const json_t *format, struct api_request *request)
{
	if (request->has_trailers)
		return xstrdup("it has trailers");
	if (format_takes_body(format))
		return format_check_body(format, &request->body);
	return request->body.size > 0 ? xstrdup("it has a body, where none is listed") : NULL;
}

/* An agent takes 403 for a bad key, and asks for a login or tries again. */
struct api_refusal api_check(struct api_request *request, const char *format_name,
			     const struct head *head)
{
	const json_t *format = json_object_get(request->gateway->formats, format_name);
	struct api_refusal refusal = {};

	switch (request->stage) {
	case API_UNSEEN:
		refusal = check_head(format, head);
		request->stage = refusal.status ? API_UNSEEN : API_ARRIVING;
		return refusal;
	case API_ARRIVED:
		refusal.reason = check_body(format, request);
		refusal.status = refusal.reason ? 400 : 0;
		if (refusal.status)
			api_free(request);
		else
			request->stage = API_CHECKED;
		return refusal;
	case API_TOO_LONG:
		return (struct api_refusal){ 413, xstrdup(TOO_LONG) };
	case API_CROWDED_OUT:
		return (struct api_refusal){
			503, xstrdup("the requests that wait to be checked or sent hold 256 MiB")
		};
	default:
		return refusal;
	}
}
