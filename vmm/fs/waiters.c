#include "vmm/fs/waiters.h"

#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/log.h"

enum {
	RETRY_MS = 20,
	SIGNAL_CHECK_MS = 100,
};

void waiters_init(struct waiters *waiters)
{
	*waiters = (struct waiters){ .timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC) };
	if (waiters->timer_fd < 0)
		die("cannot create a timer: %m");
	FOR_EACH(list, waiters->in)
		TAILQ_INIT(list);
}

static void enter(struct waiters *waiters, struct waiter *waiter, enum waiter_state state)
{
	waiter->state = state;
	TAILQ_INSERT_TAIL(&waiters->in[state], waiter, link);
	waiters->counts[state]++;
	waiters->total++;
}

static void leave(struct waiters *waiters, struct waiter *waiter)
{
	TAILQ_REMOVE(&waiters->in[waiter->state], waiter, link);
	waiters->counts[waiter->state]--;
	waiters->total--;
}

void waiter_add(struct waiters *waiters, const struct waiter *waiter)
{
	struct waiter *copy = xalloc(sizeof(*copy));

	*copy = *waiter;
	enter(waiters, copy, copy->state);
}

void waiter_move(struct waiters *waiters, struct waiter *waiter, enum waiter_state state)
{
	leave(waiters, waiter);
	enter(waiters, waiter, state);
}

void waiter_answer(struct waiters *waiters, struct waiter *waiter, int error)
{
	waiter->error = error;
	waiter_move(waiters, waiter, WAITER_ANSWERED);
}

void waiters_fail_all(struct waiters *waiters, int error)
{
	for (enum waiter_state state = 0; state < WAITER_ANSWERED; state++)
		while (!TAILQ_EMPTY(&waiters->in[state]))
			waiter_answer(waiters, TAILQ_FIRST(&waiters->in[state]), error);
}

bool waiters_take_answer(struct waiters *waiters, struct server_answer *answer)
{
	struct waiter *waiter = TAILQ_FIRST(&waiters->in[WAITER_ANSWERED]);

	if (!waiter)
		return false;
	answer->ticket = waiter->ticket;
	answer->reply.header = (struct fuse_out_header){ sizeof(answer->reply.header),
							 waiter->error, waiter->unique };
	if (waiter->work) {
		answer->reply.header.len = sizeof(answer->reply);
		answer->reply.ioctl = (struct fuse_ioctl_out){};
		answer->reply.work = *waiter->work;
	}
	leave(waiters, waiter);
	free(waiter->work);
	free(waiter);
	return true;
}

void waiters_free(struct waiters *waiters)
{
	struct server_answer answer;

	waiters_fail_all(waiters, -EIO);
	while (waiters_take_answer(waiters, &answer))
		;
	close_fd(&waiters->timer_fd);
}

static void interrupt(struct waiters *waiters, uint64_t unique)
{
	struct waiter *waiter;

	TAILQ_FOREACH(waiter, &waiters->in[WAITER_BLOCKED], link)
		if (waiter->unique == unique) {
			waiter_answer(waiters, waiter, -EINTR);
			return;
		}
}

void waiters_take_work(struct waiters *waiters, struct nodes *nodes, const struct lock_work *done)
{
	struct waiter *refreshed = TAILQ_FIRST(&waiters->in[WAITER_REFRESHING]);
	struct node *node = refreshed ? node_by_id(nodes, refreshed->node_id) : NULL;

	if (node)
		node->refreshed = refreshed->stamp;
	if (refreshed)
		waiter_answer(waiters, refreshed, 0);
	FOR_EACH(entry, done->waiters)
		if (entry->is_interrupted)
			interrupt(waiters, entry->request);
}

static void ask_for_refresh(struct waiters *waiters, struct nodes *nodes, struct lock_work *work)
{
	struct waiter *waiter = TAILQ_FIRST(&waiters->in[WAITER_STALE]);
	struct node *node = node_by_id(nodes, waiter->node_id);

	if (node)
		node->cached = (struct stamp){}; /* so that the next open drops the pages */
	if (!node || node_path(node, work->stale) < 0)
		memset(work->stale, 0, sizeof(work->stale));
	waiter_move(waiters, waiter, WAITER_REFRESHING);
}

/* When there are more than fit, they take turns. */
static void ask_about_signals(struct waiters *waiters, struct lock_work *work)
{
	struct waiter *waiter;
	size_t count = 0;

	TAILQ_FOREACH(waiter, &waiters->in[WAITER_BLOCKED], link) {
		if (waiter->was_checked)
			continue;
		if (count == LOCK_WORK_WAITERS)
			return;
		work->waiters[count++] =
			(struct lock_work_waiter){ waiter->unique, waiter->thread };
		waiter->was_checked = true;
	}
	TAILQ_FOREACH(waiter, &waiters->in[WAITER_BLOCKED], link)
		waiter->was_checked = false;
}

static void give_work(struct waiters *waiters, struct nodes *nodes, int64_t now)
{
	struct waiter *idle = TAILQ_FIRST(&waiters->in[WAITER_IDLE]);
	bool refresh = waiters->counts[WAITER_STALE] > 0;
	bool check = waiters->counts[WAITER_BLOCKED] && now >= waiters->check_ms + SIGNAL_CHECK_MS;

	if (!idle || !(refresh || check))
		return;
	idle->work = xalloc(sizeof(*idle->work));
	if (refresh)
		ask_for_refresh(waiters, nodes, idle->work);
	if (check) {
		ask_about_signals(waiters, idle->work);
		waiters->check_ms = now;
	}
	waiter_answer(waiters, idle, 0);
}

/* Setting it anew also clears it, so it is never read. One that rings too early does no harm. */
static void ring_by(struct waiters *waiters, int64_t ms)
{
	struct itimerspec when = { .it_value = { ms / 1000, ms % 1000 * 1000000 } };

	if (waiters->timer_ms && waiters->timer_ms <= ms)
		return;
	waiters->timer_ms = ms;
	timerfd_settime(waiters->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void waiters_settle(struct waiters *waiters, struct nodes *nodes)
{
	int64_t now = now_ms();

	give_work(waiters, nodes, now);
	if (waiters->counts[WAITER_BLOCKED])
		ring_by(waiters, now + RETRY_MS);
}

bool waiters_are_due(struct waiters *waiters)
{
	if (!waiters->timer_ms || now_ms() < waiters->timer_ms)
		return false;
	waiters->timer_ms = 0;
	return true;
}
