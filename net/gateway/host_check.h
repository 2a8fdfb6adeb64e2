/* Follows the HTTP/1 requests on a connection, and checks that each is for one host. */
#pragma once

#include <llhttp.h>

#include "policy/rule.h"

/* The start of a URL or header, which is all that matters here. */
struct host_check_text {
	char text[HOST_NAME_SIZE + 32];
	size_t size; /* of the whole */
};

struct host_check {
	llhttp_t parser;
	const char *name;
	struct host_check_text url, field, value;
	unsigned hosts;	    /* Host headers in this request */
	uint64_t requests;  /* that have passed */
	bool wants_upgrade; /* the first request did */
	const char
		*held; /* where the head that is not yet checked begins, in the bytes being fed */
	bool in_head;
	char problem[2 * HOST_NAME_SIZE];
};

/* `name` must outlive it. */
void host_check_init(struct host_check *http, const char *name);

/*
 * Takes the next bytes of the stream. Returns how many of them, along with all before, may go to
 * the server; 0 says nothing of those before. Or returns -1 and sets `problem`.
 */
ssize_t host_check_feed(struct host_check *http, const char *data, size_t size);
