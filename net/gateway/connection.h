/* One connection of the guest's, from the decision on it to the count of its bytes. */
#pragma once

#include "net/gateway/gateway.h"
#include "protocol/report.h"

enum {
	HALF_CLOSED_SECONDS = 600 /* of silence, after which a guest that has finished is gone */
};

struct connection {
	LIST_ENTRY(connection) link;
	struct gateway *gateway;
	struct net_destination destination;
	char endpoint[ENDPOINT_TEXT_SIZE];
	struct question question;
	struct decision decision;
	int guest_fd;
	uint64_t ticket;      /* while the user is being asked, or 0 */
	struct endpoint peer; /* of a direct connection, once it is made */
	bool connected;	      /* to the server, at some time */
	bool is_whole;	      /* the guest's stream has been shut after the server's last byte */
	uint64_t sent, received;
	struct session *session; /* if it is intercepted */
};

/* Takes over `stream`, a Unix stream from the stack. */
void connection_start(struct gateway *gateway, const struct net_destination *destination,
		      int stream);

/*
 * Closes the guest's stream, and frees the connection. If that was connected and is not whole, the
 * guest gets a reset.
 */
void connection_end(struct connection *connection);

void connection_report(const struct connection *connection, enum report_kind kind,
		       const char *detail);

/* Counts bytes from the guest. Past --max-send it reports that, and they must go no further. */
bool connection_may_send(const struct connection *connection, uint64_t size);

void connections_take_answer(struct gateway *gateway, const char *ticket, bool yes);

/*
 * After a change of the rules: cuts those that are no longer allowed, or would now be intercepted.
 */
void connections_decide_again(struct gateway *gateway);

/* Before the gateway exits. */
void connections_report_open(const struct gateway *gateway);
