#include "base/pump.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/io.h"

void pump_end(struct pump *pump)
{
	shutdown(pump->to, SHUT_WR);
	close_fd(&pump->from);
	close_fd(&pump->to);
}

bool pump_move(struct pump *pump)
{
	bool reading = pump->sent == pump->size;

	if (pump->from < 0)
		return false;

	ssize_t moved = reading ? read(pump->from, pump->data, sizeof(pump->data))
				: write(pump->to, pump->data + pump->sent, pump->size - pump->sent);

	if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
		pump_end(pump);
	if (moved <= 0)
		return false;
	pump->sent = reading ? 0 : pump->sent + (size_t)moved;
	if (reading)
		pump->size = (size_t)moved;
	return true;
}

struct pollfd pump_poll(const struct pump *pump)
{
	if (pump->sent == pump->size)
		return (struct pollfd){ .fd = pump->from, .events = POLLIN };
	return (struct pollfd){ .fd = pump->to, .events = POLLOUT };
}

void pump_join(int a, int b)
{
	AUTO_FREE struct pump *pumps = xalloc(2 * sizeof(*pumps));
	const int fds[] = { a, b };

	for (int i = 0; i < 2; i++) {
		set_nonblocking(fds[i]);
		pumps[i].from = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
		pumps[i].to = fcntl(fds[!i], F_DUPFD_CLOEXEC, 0);
		if (pumps[i].from < 0)
			pump_end(&pumps[i]);
	}
	while (pumps[0].from >= 0 || pumps[1].from >= 0) {
		struct pollfd polls[] = { pump_poll(&pumps[0]), pump_poll(&pumps[1]) };

		poll(polls, ARRAY_SIZE(polls), -1);
		for (int i = 0; i < 2; i++)
			if (polls[i].revents && pump_move(&pumps[i]))
				pump_move(&pumps[i]);
	}
}
