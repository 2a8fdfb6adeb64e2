#include "base/report.h"

#include <stdio.h>

#include "base/channel.h"

void report_send(int fd, enum report_kind kind, const char *subject, const char *detail)
{
	char text[REPORT_SIZE_LIMIT];
	int size = snprintf(text, sizeof(text), "%.4096s%c%.500s", subject, '\0', detail);

	message_send(fd, kind, text, (size_t)size);
}
