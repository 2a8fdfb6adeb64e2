#include "base/json.h"

#include "base/alloc.h"
#include "base/text.h"

json_t *json_escaped(const char *text)
{
	size_t size = 4 * strlen(text) + 16;
	AUTO_FREE char *escaped = xalloc(size);

	text_escape(escaped, size, text);
	return json_string(escaped);
}

json_t *json_escaped_or_null(const char *text)
{
	return text && *text ? json_escaped(text) : json_null();
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

void json_print(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}
