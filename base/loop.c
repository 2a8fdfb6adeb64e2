#include "base/loop.h"

#include "base/io.h"
#include "base/log.h"

static void add(struct loop *loop, int fd, short events)
{
	if (loop->count == ARRAY_SIZE(loop->polls))
		die("too many descriptors to watch");
	if (fd >= 0)
		loop->polls[loop->count++] = (struct pollfd){ .fd = fd, .events = events };
}

void loop_watch(struct loop *loop, int fd)
{
	add(loop, fd, POLLIN);
}

void loop_watch_for_room(struct loop *loop, int fd)
{
	add(loop, fd, POLLOUT);
}

void loop_watch_channel(struct loop *loop, const struct channel *channel)
{
	add(loop, channel->closed ? -1 : channel->fd, channel_events(channel));
}

void loop_wake_at(struct loop *loop, int64_t time_ms)
{
	if (time_ms && (!loop->deadline || time_ms < loop->deadline))
		loop->deadline = time_ms;
}

void loop_wait(struct loop *loop)
{
	int64_t wait = loop->deadline ? MAX(loop->deadline - now_ms(), 0) : -1;

	poll(loop->polls, loop->count, (int)MIN(wait, INT32_MAX));
}

bool loop_is_ready(const struct loop *loop, int fd)
{
	for (size_t i = 0; i < loop->count; i++)
		if (loop->polls[i].fd == fd)
			return loop->polls[i].revents;
	return false;
}

bool loop_take_ready(struct loop *loop, int fd)
{
	bool ready = loop_is_ready(loop, fd);

	for (size_t i = 0; i < loop->count; i++)
		if (loop->polls[i].fd == fd)
			loop->polls[i].revents = 0;
	return ready;
}
