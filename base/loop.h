/* One turn of the supervisor: its parts say what they wait for, and then ask what is ready. */
#pragma once

#include <poll.h>

#include "base/channel.h"

enum {
	LOOP_LIMIT = 672
};

/* All zeros waits for nothing. */
struct loop {
	struct pollfd polls[LOOP_LIMIT];
	size_t count;
	int64_t deadline; /* or 0 */
};

/* A descriptor of -1, a closed channel and a time of 0 are passed over. */
void loop_watch(struct loop *loop, int fd);
void loop_watch_for_room(struct loop *loop, int fd);
void loop_watch_channel(struct loop *loop, const struct channel *channel);
void loop_wake_at(struct loop *loop, int64_t time_ms);

void loop_wait(struct loop *loop);
bool loop_is_ready(const struct loop *loop, int fd);
/* The same, but true only once in a turn. */
bool loop_take_ready(struct loop *loop, int fd);
