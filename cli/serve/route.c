/* Who sent a request, and what it is for. */
#include <openssl/crypto.h>

#include "base/text.h"
#include "cli/serve/server.h"

enum {
	ENVD_PORT = 49983 /* by which the SDK means the sandbox itself */
};

static bool shows(const struct call *call, const char *header, const char *secret)
{
	const char *given = call_header(call, header);

	return strlen(given) == strlen(secret) && CRYPTO_memcmp(given, secret, strlen(secret)) == 0;
}

/* By two headers, or by a host that starts with "PORT-ID.". NULL if it is for the API. */
static char *find_addressee(const struct call *call, uint64_t *port)
{
	const char *name = call_header(call, "e2b-sandbox-id"), *host = call_header(call, "host");
	const char *given = call_header(call, "e2b-sandbox-port");
	AUTO_FREE char *number = xstrndup(host, strcspn(host, "-"));

	*port = ENVD_PORT;
	if (*name && *given && !text_to_number(given, UINT16_MAX, port))
		*port = 0;
	if (*name)
		return xstrdup(name);
	if (!host[strlen(number)] || !text_to_number(number, UINT16_MAX, port))
		return NULL;
	host += strlen(number) + 1;
	return strcspn(host, ".:") == SANDBOX_NAME_LENGTH ? xstrndup(host, SANDBOX_NAME_LENGTH)
							  : NULL;
}

static void answer_envd(struct call *call, const char *name)
{
	const char *command = after_prefix(call->path, "/process.Process/");
	const char *operation = after_prefix(call->path, "/filesystem.Filesystem/");

	if (equal(call->path, "/health"))
		call_answer(call, 204, NULL);
	else if (equal(call->path, "/files"))
		files_transfer(call, name);
	else if ((!command && !operation) || !equal(call->request.head.method, "POST"))
		call_fail(call, 501, "hutch does not support %.20s %.200s in a sandbox",
			  call->request.head.method, call->path);
	else if (!strstr(call_header(call, "content-type"), "json"))
		call_fail(call, 501, "hutch speaks Connect only with its JSON codec");
	else if (command)
		commands_answer(call, name, command);
	else
		files_answer(call, name, operation);
}

/* The token for traffic opens only ports. Of a sandbox that has gone, no token is known. */
static void answer_sandbox(struct call *call, const char *name, uint16_t port)
{
	AUTO_JSON *sandbox = sandboxes_describe(&call->server->sandboxes, name);

	if (port == ENVD_PORT && strchr(call->path, '.'))
		call->style = strstr(call_header(call, "content-type"), "connect") ? CALL_STREAM
										   : CALL_UNARY;
	if (sandbox && !shows(call, "x-api-key", call->server->key) &&
	    !shows(call, "x-access-token", json_get_text(sandbox, "envdAccessToken")) &&
	    (port == ENVD_PORT || !shows(call, "e2b-traffic-access-token",
					 json_get_text(sandbox, "trafficAccessToken"))))
		call_fail(call, 401, "this needs the server's key, or the sandbox's own token");
	else if (!equal(json_get_text(sandbox, "state"), "running"))
		call_fail(call, 502, "the sandbox has ended, or is paused");
	else if (port == ENVD_PORT)
		answer_envd(call, name);
	else
		ports_answer(call, name, port);
}

void server_answer(struct call *call)
{
	if (!call_open(call))
		return;

	uint64_t port;
	AUTO_FREE char *name = find_addressee(call, &port);

	if (*call_header(call, "origin") || *call_header(call, "sec-fetch-site"))
		call_fail(call, 403, "hutch takes no request from a web browser");
	else if (name)
		answer_sandbox(call, name, (uint16_t)port);
	else if (*call_parameter(call, "signature"))
		call_fail(call, 501, "hutch does not support signed URLs; use the SDK's files");
	else if (shows(call, "x-api-key", call->server->key))
		api_answer(call);
	else
		call_fail(call, 401, "this needs the server's key, in X-API-Key; set E2B_API_KEY");
}
