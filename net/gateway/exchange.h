/* One request and its response: what the gateway decides and changes, in either version of HTTP. */
#pragma once

#include "net/gateway/api.h"
#include "net/gateway/scrubber.h"
#include "net/gateway/session.h"

enum ruling {
	RULING_PASS,   /* the request is ready to be sent */
	RULING_WAIT,   /* for a secret; the session is run again when there is an answer */
	RULING_HOLD,   /* its body goes to api_hold, for as long as that is API_ARRIVING */
	RULING_REFUSE, /* answer with `status` and `explanation` */
};

struct exchange {
	struct session *session;
	struct head request;
	struct api_request api;	  /* if that is API_CHECKED, the body is to come from api_take */
	struct scrubber scrubber; /* for the response */
	unsigned status;
	char *explanation;
};

void exchange_init(struct exchange *exchange, struct session *session);
void exchange_free(struct exchange *exchange);

/* Decides on the request's head. After RULING_WAIT or RULING_HOLD it is to be called again. */
enum ruling exchange_rule(struct exchange *exchange);

/* Refuses a request that could not be read, and reports it. */
void exchange_refuse_malformed(struct exchange *exchange, unsigned status, const char *reason);

/* Whether a request's trailers may follow it. */
bool exchange_admits_trailers(const struct exchange *exchange, const struct head *trailers);

/* Cleans a response's head. If the body may change in length, the head loses its Content-Length. */
void exchange_take_response(struct exchange *exchange, struct head *response, bool has_body);
