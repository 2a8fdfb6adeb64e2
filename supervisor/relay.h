/*
 * The streams of a task that is detached, or has been. The supervisor keeps the guest's ends,
 * stores all the output, and gives each client that attaches ends of its own. So the task does not
 * notice a client come or go, and only one that is attached and does not read can hold it up.
 */
#pragma once

#include "base/loop.h"
#include "protocol/outputs.h"

/* All zeros has no streams. */
struct relay {
	bool is_open;
	struct lane {
		int from, to;	       /* or -1 */
		struct buffer waiting; /* without a `to`, only the newest bytes */
	} lanes[3];
	struct output output; /* for the owner to create */
};

/* Takes over the guest's streams. */
void relay_open(struct relay *relay, const int streams[3]);
void relay_close(struct relay *relay);

/* Makes a client's streams, in the place of any other's. False with errno. */
bool relay_attach(struct relay *relay, int streams[3]);
void relay_detach(struct relay *relay);

void relay_watch(const struct relay *relay, struct loop *loop);
void relay_turn(struct relay *relay, struct loop *loop);

/* Whether the guest has closed both outputs, and whether a client still waits for some of that. */
bool relay_has_all(const struct relay *relay);
bool relay_is_delivering(const struct relay *relay);

/* Takes what the guest has sent so far, and nothing after it. */
void relay_cut(struct relay *relay);
