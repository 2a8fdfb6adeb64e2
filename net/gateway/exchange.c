#include "net/gateway/exchange.h"

#include <strings.h>

#include "base/text.h"
#include "net/gateway/credentials.h"
#include "policy/request.h"

enum {
	RULES_NAMED = 10,
	/* A longer response keeps its length, which a download shows its progress by. */
	REFRAMED_LIMIT = 1 * MIB,
};

/* With these a server would act on another request than the one that was decided. */
static const char *const overrides[] = {
	"x-http-method-override", "x-http-method", "x-method-override",
	"x-original-url",	  "x-rewrite-url", "x-forwarded-host",
};

/* A request that is being decided. */
struct hearing {
	struct exchange *exchange;
	const struct connection *connection;
	struct request_path path;
	struct question question;
	struct decision decision;
};

/* The secrets whose rules cover the question. Without a port: on any of the host's. */
static uint64_t find_secrets(const struct rules *rules, struct question question)
{
	bool any_port = !question.port;
	uint64_t secrets = 0;

	FOR_EACH_RULE(rule, rules) {
		if (any_port)
			question.port = rule->port;
		if (rule->action == RULE_SECRET && rule_covers(rule, &question))
			secrets |= BIT(rule->secret);
	}
	return secrets;
}

void exchange_init(struct exchange *exchange, struct session *session)
{
	const struct connection *connection = session->connection;
	struct gateway *gateway = connection->gateway;

	*exchange = (struct exchange){
		.session = session,
		.api = { gateway },
		.scrubber = { &gateway->vault,
			      find_secrets(&gateway->policy.rules,
					   (struct question){ connection->question.name }) },
	};
}

void exchange_free(struct exchange *exchange)
{
	head_free(&exchange->request);
	api_free(&exchange->api);
	scrubber_free(&exchange->scrubber);
	free(exchange->explanation);
	exchange->explanation = NULL;
}

static enum ruling answer(struct exchange *exchange, unsigned status, const char *text)
{
	free(exchange->explanation);
	exchange->status = status;
	exchange->explanation = xformat("hutch: %s\n", text);
	return RULING_REFUSE;
}

void exchange_refuse_malformed(struct exchange *exchange, unsigned status, const char *reason)
{
	AUTO_FREE char *detail = xformat("a request that hutch does not pass on: %s", reason);
	AUTO_FREE char *text = xformat("refused this request: %s", reason);

	connection_report(exchange->session->connection, REPORT_MISMATCH, detail);
	answer(exchange, status, text);
}

/* As a rule that would cover this request alone. */
static char *spell_request(const struct hearing *hearing)
{
	const struct connection *connection = hearing->connection;
	AUTO_FREE char *path = request_spell_path(hearing->path.decoded ?: "");

	return xformat("%s %s%s", hearing->question.method,
		       port_is_web(hearing->question.port) ? connection->destination.host
							   : connection->endpoint,
		       path);
}

/* The query stays out of the log: it is where signed URLs keep their keys. */
static void report(const struct hearing *hearing, enum report_kind kind, const char *reason)
{
	const struct net_policy *policy = &hearing->connection->gateway->policy;
	const char *target = hearing->path.sent ?: hearing->exchange->request.target;
	struct rule_reference rule = net_refer(policy, hearing->decision.rule);
	AUTO_FREE char *request = spell_request(hearing);
	AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));

	report_send(policy->report_fd, kind, request, reason, rule.text, hearing->question.method,
		    hearing->connection->endpoint, path);
}

static enum ruling refuse(const struct hearing *hearing, enum report_kind kind, const char *reason)
{
	AUTO_FREE char *request = spell_request(hearing);
	AUTO_FREE char *text = xformat("the sandbox refused %s: %s", request, reason);

	report(hearing, kind, reason);
	return answer(hearing->exchange, 403, text);
}

/* Whether requests to this host and port are checked as a model's. */
static bool leads_to_model(const struct connection *connection)
{
	FOR_EACH_RULE(rule, &connection->gateway->policy.rules)
		if (rule_checks_body(rule) && rule_covers(rule, &connection->question))
			return true;
	return false;
}

/* After 415 and 426 an agent sends a plain POST, so the user has nothing to allow. */
static enum ruling refuse_for_api(const struct hearing *hearing, unsigned status,
				  const char *reason)
{
	AUTO_FREE char *whole =
		xformat("%s%s", reason,
			leads_to_model(hearing->connection)
				? "; hutch lets a model's API reach no other server, and "
				  "--no-api-check lifts that"
				: "");

	refuse(hearing, status == 415 || status == 426 ? REPORT_DECLINED : REPORT_REQUEST_REFUSED,
	       whole);
	hearing->exchange->status = status;
	return RULING_REFUSE;
}

static enum ruling refuse_by_rules(const struct hearing *hearing)
{
	const struct rules *rules = &hearing->connection->gateway->policy.rules;
	const struct rule *decider = hearing->decision.rule;
	enum rule_action action = decider ? decider->action : RULE_ALLOW;
	const char *start =
		decider ? "the administrator allows only" : "no rule allows it; allowed here";
	AUTO_BUFFER struct buffer reason = {};
	size_t named = 0;

	if (action == RULE_DENY) {
		AUTO_FREE char *text = rule_format(decider);
		AUTO_FREE char *whole = xformat("the rule 'deny = %s' covers it", text);

		return refuse(hearing, REPORT_REQUEST_REFUSED, whole);
	}
	if (!decider && leads_to_model(hearing->connection))
		return refuse_for_api(hearing, 403,
				      "it is not among the requests that the key is for");
	buffer_append(&reason, start, strlen(start));
	FOR_EACH_RULE(rule, rules) {
		if ((rule->action != action && (decider || rule->action != RULE_SECRET)) ||
		    !*rule->methods || !rule_covers(rule, &hearing->connection->question) ||
		    named++ >= RULES_NAMED)
			continue;

		AUTO_FREE char *text = rule_format(rule);

		buffer_append(&reason, named > 1 ? ", " : ": ", 2);
		buffer_append(&reason, text, strlen(text));
	}
	return refuse(hearing, decider ? REPORT_REQUEST_REFUSED : REPORT_REQUEST_UNLISTED,
		      reason.data);
}

static bool names_destination(const struct connection *connection, const char *authority)
{
	const struct question *question = &connection->question;
	struct rule rule;

	if (rule_parse(authority, RULE_ALLOW, &rule) || *rule.methods ||
	    (rule.port && rule.port != question->port))
		return false;
	return !question->name || (rule.kind == RULE_NAME && equal(rule.name, question->name));
}

/* Returns the target without its scheme and host, or NULL unless all that names a host agrees. */
static const char *check_host(const struct connection *connection, const struct head *request)
{
	const char *host = head_find(request, "host");
	const char *url = after_prefix(request->target, "http://")
				  ?: after_prefix(request->target, "https://");
	AUTO_FREE char *authority = url ? xstrndup(url, strcspn(url, "/")) : NULL;
	const char *const claims[] = { host, request->authority, authority };

	if ((!host && !request->authority) || head_count(request, "host") > 1)
		return NULL;
	FOR_EACH(claim, claims)
		if (*claim && !names_destination(connection, *claim))
			return NULL;
	return url ? strchr(url, '/') ?: "/" : request->target;
}

static enum ruling put_secrets(const struct hearing *hearing)
{
	struct exchange *exchange = hearing->exchange;
	struct gateway *gateway = hearing->connection->gateway;
	struct vault *vault = &gateway->vault;
	uint64_t usable = exchange->session->guest.ssl
				  ? find_secrets(&gateway->policy.rules, hearing->question)
				  : 0;

	credentials_drop_unusable(vault, usable, &exchange->request);

	uint64_t wanted = credentials_find_wanted(vault, usable, &exchange->request);
	bool waits = false;

	FOR_EACH_HELD(secret, vault, wanted) {
		enum vault_answer state = vault_request(vault, secret);
		AUTO_FREE char *text = xformat("the host could not get the secret %s; the user is "
					       "told why when the task ends",
					       secret->terms->name);

		if (state == VAULT_FAILED)
			return answer(exchange, 502, text);
		waits |= state == VAULT_WAIT;
	}
	exchange->session->awaits_secret |= waits;
	if (waits)
		return RULING_WAIT;
	credentials_swap(vault, wanted, &exchange->request, &exchange->scrubber.encoded);
	FOR_EACH_HELD(secret, vault, wanted)
		report_send(gateway->policy.report_fd, REPORT_SECRET_USED, secret->terms->name,
			    hearing->connection->endpoint);
	return RULING_PASS;
}

static char *find_foreign(const struct exchange *exchange, const struct head *head)
{
	const struct connection *connection = exchange->session->connection;
	uint64_t secrets = exchange->scrubber.secrets;

	return secrets ? credentials_find_foreign(&connection->gateway->vault, secrets,
						  connection->destination.host, head)
		       : NULL;
}

/* NULL, or a reason to be freed. */
static char *check_fields(const struct hearing *hearing)
{
	const struct head *request = &hearing->exchange->request;
	AUTO_FREE char *carrier = find_foreign(hearing->exchange, request);

	if (carrier)
		return xformat("its %s holds a credential that is not the placeholder of this "
			       "host's secret",
			       carrier);
	FOR_EACH(name, overrides)
		if (hearing->connection->decision.inspect && head_find(request, *name))
			return xformat("its %s could make it another request", *name);
	return NULL;
}

/* A cookie can be another account's session, and a compressed answer cannot be searched. */
static void guard_secrets(struct exchange *exchange)
{
	struct head *request = &exchange->request;
	bool keeps_cookie = false;

	FOR_EACH_FIELD(field, request)
		keeps_cookie |= field->secret && field_is(field, "cookie");
	if (!keeps_cookie)
		head_remove(request, "cookie");
	head_replace(request, "accept-encoding", "identity");
}

/* On 426 Codex turns to POST at once. After any other answer it tries again for a while. */
static bool could_post_instead(const struct hearing *hearing)
{
	struct question post = hearing->question;

	post.method = "POST";
	return equal(hearing->question.method, "GET") &&
	       head_find(&hearing->exchange->request, "upgrade") &&
	       rules_find_format(&hearing->connection->gateway->policy.rules, &post);
}

static enum ruling check_format(struct hearing *hearing)
{
	struct api_request *api = &hearing->exchange->api;
	struct head *request = &hearing->exchange->request;
	const struct rule *rule =
		rules_find_format(&hearing->connection->gateway->policy.rules, &hearing->question);

	if (!rule)
		return RULING_PASS;

	struct api_refusal refusal = api_check(api, rule->format, request);
	AUTO_FREE char *reason = refusal.reason, *length = xformat("%zu", api->body.size);

	if (refusal.status) {
		hearing->decision.rule = rule;
		return refuse_for_api(hearing, refusal.status, reason);
	}
	if (api->stage != API_CHECKED)
		return RULING_HOLD;
	head_remove(request, "expect");
	head_remove(request, "transfer-encoding");
	if (api->body.size > 0)
		head_replace(request, "content-length", length);
	return RULING_PASS;
}

static enum ruling hear(struct hearing *hearing)
{
	struct exchange *exchange = hearing->exchange;
	struct head *request = &exchange->request;
	const char *target = check_host(hearing->connection, request);

	if (!target)
		return refuse(hearing, REPORT_REQUEST_REFUSED,
			      "its Host is not the name and port that it connected to");

	const char *problem = request_path_parse(target, &hearing->path);

	if (problem)
		return refuse(hearing, REPORT_REQUEST_REFUSED, problem);
	hearing->question.path = hearing->path.decoded;
	if (could_post_instead(hearing))
		return refuse_for_api(hearing, 426,
				      "a WebSocket would not be checked, so use POST");
	hearing->decision =
		rules_decide(&hearing->connection->gateway->policy.rules, &hearing->question);
	if (!verdict_allows(hearing->decision.verdict))
		return refuse_by_rules(hearing);

	AUTO_FREE char *reason = check_fields(hearing);

	if (reason) {
		hearing->decision.rule = NULL;
		return refuse(hearing, REPORT_REQUEST_REFUSED, reason);
	}
	if (exchange->session->failure)
		return answer(exchange, 502, exchange->session->failure);

	enum ruling ruling = check_format(hearing);

	if (ruling == RULING_PASS)
		ruling = put_secrets(hearing);
	if (ruling != RULING_PASS)
		return ruling;
	report(hearing, REPORT_REQUEST, "");
	if (exchange->scrubber.secrets)
		guard_secrets(exchange);
	free(request->target);
	request->target = xstrdup(hearing->path.sent);
	return RULING_PASS;
}

enum ruling exchange_rule(struct exchange *exchange)
{
	const struct connection *connection = exchange->session->connection;
	struct hearing hearing = { exchange, connection, .question = connection->question };

	if (!exchange->request.target || equal(exchange->request.method, "CONNECT")) {
		exchange_refuse_malformed(exchange, 403, "CONNECT would lead to another host");
		return RULING_REFUSE;
	}
	hearing.question.method = exchange->request.method;

	enum ruling ruling = hear(&hearing);

	request_path_free(&hearing.path);
	return ruling;
}

bool exchange_admits_trailers(const struct exchange *exchange, const struct head *trailers)
{
	AUTO_FREE char *carrier = find_foreign(exchange, trailers);
	bool admitted = !carrier && !head_find(trailers, "host") && !head_find(trailers, "cookie");

	FOR_EACH(name, overrides)
		admitted &= !head_find(trailers, *name);
	if (!admitted)
		connection_report(
			exchange->session->connection, REPORT_MISMATCH,
			"a trailer with a credential, or one that would change the request");
	return admitted;
}

void exchange_take_response(struct exchange *exchange, struct head *response, bool has_body)
{
	struct scrubber *scrubber = &exchange->scrubber;
	const char *length = head_find(response, "content-length");
	const char *type = head_find(response, "content-type") ?: "";
	/* Each message of these carries its own length, and the guest may be waiting for it. */
	bool framed = response->status == 101 || strncasecmp(type, "application/grpc", 16) == 0;
	bool small = !length || text_to_number(length, REFRAMED_LIMIT, &(uint64_t){ 0 });

	scrubber->prompt = framed;
	scrubber->keeps_length = framed || !small || response->status == 206;
	if (scrubber->secrets && has_body && !scrubber->keeps_length)
		head_remove(response, "content-length");
	scrubber_clean_head(scrubber, response);
}
