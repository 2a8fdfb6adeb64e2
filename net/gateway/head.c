#include "net/gateway/head.h"

#include <ctype.h>

enum {
	FIELD_OVERHEAD = 32 /* as HTTP/2 counts it */
};

bool head_add(struct head *head, const char *name, const char *value)
{
	head->fields = xresize(head->fields, head->count + 1, sizeof(*head->fields));
	head->fields[head->count++] = (struct field){ xstrdup(name), xstrdup(value) };
	head->size += strlen(name) + strlen(value) + FIELD_OVERHEAD;
	return head->size <= HEAD_SIZE_LIMIT;
}

static int fold(char c)
{
	return c == '_' ? '-' : tolower((unsigned char)c);
}

bool field_is(const struct field *field, const char *name)
{
	const char *own = field->name;

	while (*own && fold(*own) == fold(*name)) {
		own++;
		name++;
	}
	return !*own && !*name;
}

void field_set(struct field *field, const char *value)
{
	AUTO_FREE char *old = field->value;

	field->value = xstrdup(value);
}

const char *head_find(const struct head *head, const char *name)
{
	FOR_EACH_FIELD(field, head)
		if (field_is(field, name))
			return field->value;
	return NULL;
}

size_t head_count(const struct head *head, const char *name)
{
	size_t count = 0;

	FOR_EACH_FIELD(field, head)
		count += field_is(field, name);
	return count;
}

void head_remove(struct head *head, const char *name)
{
	size_t kept = 0;

	FOR_EACH_FIELD(field, head) {
		if (field_is(field, name)) {
			free(field->name);
			free(field->value);
		} else {
			head->fields[kept++] = *field;
		}
	}
	head->count = kept;
}

void head_replace(struct head *head, const char *name, const char *value)
{
	head_remove(head, name);
	head_add(head, name, value);
}

void head_free(struct head *head)
{
	FOR_EACH_FIELD(field, head) {
		free(field->name);
		free(field->value);
	}
	free(head->fields);
	free(head->method);
	free(head->target);
	free(head->authority);
	*head = (struct head){};
}
