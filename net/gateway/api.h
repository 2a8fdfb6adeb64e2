/*
 * The check of a request to a model's API, which could otherwise have the vendor fetch any URL.
 *
 * Such a request is held, head and body, until all of it has come and is in its rule's format. The
 * server then gets the very bytes that were checked.
 */
#pragma once

#include "net/gateway/gateway.h"
#include "net/gateway/head.h"

enum {
	API_BODY_LIMIT = 100 * MIB, /* Google's; Anthropic takes 32 MB */
	API_HELD_LIMIT = 256 * MIB, /* of memory, on all connections */
};

enum api_stage {
	API_UNSEEN, /* or it has no format, and its body streams */
	API_ARRIVING,
	API_ARRIVED,
	API_TOO_LONG,
	API_CROWDED_OUT,
	API_CHECKED,
};

struct api_request {
	struct gateway *gateway;
	enum api_stage stage;
	bool has_trailers;
	struct buffer body;
	size_t taken;
};

struct api_refusal {
	unsigned status; /* 0: there is none */
	char *reason;	 /* to be freed */
};

/*
 * Takes the check as far as it can go. Without a refusal the stage is then API_CHECKED, or
 * API_ARRIVING until api_hold or api_end changes that.
 */
struct api_refusal api_check(struct api_request *request, const char *format_name,
			     const struct head *head);

/* Adds to the body. Past a limit it drops all of it. */
void api_hold(struct api_request *request, const void *data, size_t size);
void api_end(struct api_request *request, const struct head *trailers);

/* Copies out the next bytes of a checked body, and returns how many. The last ones free it. */
size_t api_take(struct api_request *request, void *data, size_t room);

void api_free(struct api_request *request);
