/* Reading multipart/form-data from a descriptor, in bounded memory. */
#pragma once

#include "base/alloc.h"

struct multipart {
	int fd;
	char *delimiter;
	struct buffer data;
	size_t taken; /* of that, by the last read */
};

enum multipart_step {
	MULTIPART_PART,
	MULTIPART_END,
	MULTIPART_DAMAGED, /* or cut short */
};

/* False if that Content-Type names no boundary. Close it either way. */
bool multipart_open(struct multipart *form, int fd, const char *content_type);
void multipart_close(struct multipart *form);

/* Goes on to the next part. `*file_name` is NULL if it has none, or else is to be freed. */
enum multipart_step multipart_next(struct multipart *form, char **file_name);

/* More of this part, good until the next call. 0 at its end, and -1 if it is cut short. */
ssize_t multipart_read(struct multipart *form, const char **data);
