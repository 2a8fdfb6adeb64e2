/* Reading one HTTP/1 message from a link: a client's request, or a guest's response. */
#pragma once

#include <llhttp.h>

#include "cli/serve/link.h"
#include "net/gateway/head.h"

struct incoming {
	llhttp_t parser;
	struct link *link;
	struct head head;
	struct buffer text, value; /* of the part of the head that is being read */
	struct buffer body;	   /* what has come of it; the caller takes it */
	bool has_head, is_whole, is_too_large;
};

/* False if no whole head comes by then, or by the link's patience. Free it either way. */
bool incoming_read_head(struct incoming *message, struct link *link, llhttp_type_t type,
			int64_t deadline_ms);

/* Adds to the body, or finds that it is whole. False if it is damaged or cut short. */
bool incoming_read_more(struct incoming *message);

void incoming_free(struct incoming *message);

#define AUTO_INCOMING CLEANUP(incoming_free) struct incoming
