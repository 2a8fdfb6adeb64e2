/* Copying between descriptors that do not block. */
#pragma once

#include <poll.h>

#include "base/util.h"

/* Reads only when it is empty, so a slow reader holds back the writer. */
struct pump {
	int from, to; /* its own; both -1 once it has ended */
	size_t sent, size;
	char data[64 * KIB];
};

/* One read or write. Returns false if it has to wait, or has ended. */
bool pump_move(struct pump *pump);
struct pollfd pump_poll(const struct pump *pump);
void pump_end(struct pump *pump);

/* Joins two sockets until both directions have ended. They stay the caller's. */
void pump_join(int a, int b);
