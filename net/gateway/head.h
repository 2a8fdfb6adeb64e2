/* The start of an HTTP message, or its trailers, in either version. All zeros is empty. */
#pragma once

#include "base/alloc.h"

enum {
	HEAD_SIZE_LIMIT = 64 * KIB
};

struct field {
	char *name;
	char *value;
	bool secret; /* it holds a real value */
};

struct head {
	char *method, *target, *authority; /* of a request; the last only with HTTP/2 */
	unsigned status;		   /* of a response */
	struct field *fields;
	size_t count;
	size_t size; /* roughly, as it came */
};

#define FOR_EACH_FIELD(item, of) FOR_EACH_OF(struct field, item, (of)->fields, (of)->count)

/* False once the head is past its limit. */
bool head_add(struct head *head, const char *name, const char *value);

/* Names match in any case, and with _ for -, as some servers read them. */
bool field_is(const struct field *field, const char *name);
void field_set(struct field *field, const char *value);

/* The first value of that name, or NULL. */
const char *head_find(const struct head *head, const char *name);
size_t head_count(const struct head *head, const char *name);
void head_remove(struct head *head, const char *name);
void head_replace(struct head *head, const char *name, const char *value);

void head_free(struct head *head);
