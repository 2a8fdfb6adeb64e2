#include "cli/mcp/server.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/mcp/call.h"
#include "cli/mcp/rpc.h"

#define META(key) "io.modelcontextprotocol/" key

enum {
	CALL_LIMIT = 32,
	CACHE_MS = 60 * 60 * 1000, /* the tools change only with hutch itself */
};

/*
 * The newest first. That one has no handshake: each request names it, and results have further
 * keys. Nothing that this server uses differs between the others.
 */
static const char *const versions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
					"2024-11-05" };

static const char instructions[] =
	"These tools act in a Linux VM, where the user's workspace has the same path as on the "
	"host. Nothing else of the host is there unless the user has shared it. The user's policy "
	"limits the network and protects some files; a result says when it has refused something.";

struct server {
	struct mcp_vm *vm;
	struct rpc rpc;
	struct call calls[CALL_LIMIT];
	int signal_number; /* that has come, or 0 */
};

struct request {
	json_t *id, *parameters;
	bool is_stateless; /* it names its version */
};

static json_t *list_versions(void)
{
	json_t *list = json_array();

	FOR_EACH(version, versions)
		json_array_append_new(list, json_string(*version));
	return list;
}

/* NULL if it is not one of them. */
static const char *const *find_version(const char *name)
{
	FOR_EACH(version, versions)
		if (equal(*version, name))
			return version;
	return NULL;
}

static json_t *describe_server(void)
{
	return json_pack("{ss ss}", "name", "hutch", "version", HUTCH_VERSION);
}

/* Takes over `result`. */
static void answer(struct server *server, const struct request *request, json_t *result)
{
	if (request->is_stateless)
		json_object_update_new(result,
				       json_pack("{ss s{so}}", "resultType", "complete", "_meta",
						 META("serverInfo"), describe_server()));
	rpc_answer(&server->rpc, request->id, result);
}

static void answer_for_cache(struct server *server, const struct request *request, json_t *result)
{
	if (request->is_stateless)
		json_object_update_new(
			result, json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "public"));
	answer(server, request, result);
}

static void initialize(struct server *server, const struct request *request)
{
	const char *asked = json_get_text(request->parameters, "protocolVersion");
	const char *const *known = find_version(asked);

	if (!*asked)
		rpc_fail(&server->rpc, request->id, RPC_INVALID_PARAMETERS,
			 "initialize needs a protocolVersion");
	else
		answer(server, request,
		       json_pack("{ss s{s{}} so ss}", "protocolVersion",
				 known && known != versions ? *known : versions[1], "capabilities",
				 "tools", "serverInfo", describe_server(), "instructions",
				 instructions));
}

static void discover(struct server *server, const struct request *request)
{
	if (!request->is_stateless)
		rpc_fail(&server->rpc, request->id, RPC_INVALID_PARAMETERS,
			 "_meta needs " META("protocolVersion"));
	else
		answer_for_cache(server, request,
				 json_pack("{so s{s{}} ss}", "supportedVersions", list_versions(),
					   "capabilities", "tools", "instructions", instructions));
}

static void ping(struct server *server, const struct request *request)
{
	answer(server, request, json_object());
}

static void list_tools(struct server *server, const struct request *request)
{
	answer_for_cache(server, request, json_pack("{so}", "tools", tools_describe()));
}

static void answer_call(struct server *server, const struct request *request, struct buffer *text,
			bool succeeded)
{
	if (!succeeded && mcp_vm_has_ended(server->vm)) {
		output_note(text,
			    "the VM has ended, and no tool works until the user restarts this "
			    "MCP server");
		output_render(&server->vm->messages, text);
	}
	answer(server, request,
	       json_pack("{s[{ss ss}] sb}", "content", "type", "text", "text", text->data,
			 "isError", !succeeded));
}

/* With NULL, a free place. */
static struct call *find_call(struct server *server, const json_t *id)
{
	FOR_EACH(call, server->calls)
		if (id ? json_equal(call->id, id) : !call->id)
			return call;
	return NULL;
}

/* What the model can mend or should know is a result, since it may never see an error. */
static void start_call(struct server *server, const struct request *request,
		       const struct tool *tool, json_t *arguments)
{
	AUTO_FREE char *problem = tools_check(tool, arguments);
	struct call *call = find_call(server, NULL);
	AUTO_BUFFER struct buffer text = {};

	if (problem) {
		output_note(&text, "%s", problem);
	} else if (!call) {
		output_note(&text, "%d calls are under way, which is the limit; wait for one",
			    CALL_LIMIT);
	} else if (call_start(call, request->id, tool, arguments, server->vm)) {
		call->is_stateless = request->is_stateless;
		return;
	} else {
		output_note(&text, "cannot start a process on the host: %m");
	}
	answer_call(server, request, &text, false);
}

static void call_tool(struct server *server, const struct request *request)
{
	json_t *id = request->id, *parameters = request->parameters;
	const struct tool *tool = tools_find(json_get_text(parameters, "name"));
	json_t *arguments = json_object_get(parameters, "arguments");

	if (!tool)
		rpc_fail(&server->rpc, id, RPC_INVALID_PARAMETERS,
			 "there is no such tool; tools/list names them");
	else if (arguments && !json_is_object(arguments))
		rpc_fail(&server->rpc, id, RPC_INVALID_PARAMETERS,
			 "the arguments must be an object");
	else if (find_call(server, id))
		rpc_fail(&server->rpc, id, RPC_INVALID_REQUEST,
			 "a call with this id is under way; give each its own");
	else
		start_call(server, request, tool, arguments);
}

static const struct {
	const char *name;
	void (*serve)(struct server *server, const struct request *request);
} methods[] = {
	{ "initialize", initialize }, { "server/discover", discover }, { "ping", ping },
	{ "tools/list", list_tools }, { "tools/call", call_tool },
};

static void take_notification(struct server *server, const char *name, const json_t *parameters)
{
	const json_t *id = json_object_get(parameters, "requestId");
	struct call *call = id ? find_call(server, id) : NULL;

	if (call && equal(name, "notifications/cancelled"))
		call_cancel(call);
}

/* For a request that names its version. Otherwise it has had its error. */
static bool has_good_meta(struct server *server, json_t *id, json_t *meta)
{
	json_t *version = json_object_get(meta, META("protocolVersion"));

	if (json_is_string(version) && !find_version(json_string_value(version)))
		rpc_fail_with(
			&server->rpc, id, RPC_UNKNOWN_VERSION,
			"this server does not speak that version",
			json_pack("{so sO}", "supported", list_versions(), "requested", version));
	else if (!json_is_string(version) ||
		 !json_is_object(json_object_get(meta, META("clientCapabilities"))))
		rpc_fail(&server->rpc, id, RPC_INVALID_PARAMETERS,
			 "_meta needs a string for " META(
				 "protocolVersion") ", and an object for " META("clientCapabilitie"
										"s"));
	else
		return true;
	return false;
}

static void take_message(struct server *server, const json_t *message)
{
	json_t *id = json_object_get(message, "id");
	json_t *parameters = json_object_get(message, "params");
	const char *name = json_get_text(message, "method");
	json_t *meta = json_object_get(parameters, "_meta");
	const struct request request = { id, parameters,
					 json_object_get(meta, META("protocolVersion")) };

	if (!id) {
		take_notification(server, name, parameters);
		return;
	}
	if (request.is_stateless && !has_good_meta(server, id, meta))
		return;
	FOR_EACH(method, methods) {
		if (equal(method->name, name)) {
			method->serve(server, &request);
			return;
		}
	}
	rpc_fail(&server->rpc, id, RPC_NO_METHOD,
		 "there is no such method; this server has only tools");
}

/* A cancelled call gets no answer. */
static void finish_call(struct server *server, struct call *call)
{
	AUTO_JSON *id = json_incref(call->id);
	const struct request request = { id, .is_stateless = call->is_stateless };
	AUTO_BUFFER struct buffer text = {};
	bool cancelled = call->next_signal, succeeded = call_finish(call, &text);

	mcp_vm_turn(server->vm);
	if (!cancelled)
		answer_call(server, &request, &text, succeeded);
}

static bool is_open(const struct server *server)
{
	return !server->rpc.closed && !server->signal_number;
}

static void turn(struct server *server)
{
	struct signalfd_siginfo info;
	struct loop loop = {};
	json_t *message;

	loop_watch(&loop, is_open(server) ? STDIN_FILENO : -1);
	loop_watch(&loop, server->rpc.signal_fd);
	loop_watch(&loop, server->vm->messages_fd);
	FOR_EACH(call, server->calls)
		if (call->id)
			call_watch(call, &loop);
	loop_wait(&loop);

	mcp_vm_turn(server->vm);
	FOR_EACH(call, server->calls)
		if (call->id && call_turn(call, &loop))
			finish_call(server, call);
	if (loop_is_ready(&loop, STDIN_FILENO))
		rpc_fill(&server->rpc);
	for (; is_open(server) && (message = rpc_next(&server->rpc)); json_decref(message))
		take_message(server, message);
	if (read(server->rpc.signal_fd, &info, sizeof(info)) == sizeof(info))
		server->signal_number = (int)info.ssi_signo;
}

static int watch_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	/* Under nohup, it stays ignored. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* If the parent ignored it, calls would vanish without a status. */
	signal(SIGCHLD, SIG_DFL);

	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		die("cannot watch for signals: %m");
	return fd;
}

int mcp_serve(struct mcp_vm *vm)
{
	struct server server = { vm, { watch_signals() } };

	while (is_open(&server))
		turn(&server);
	FOR_EACH(call, server.calls)
		if (call->id)
			call_cancel(call);
	mcp_vm_end(vm);
	FOR_EACH(call, server.calls)
		while (call->id)
			turn(&server);
	buffer_free(&server.rpc.input);
	if (server.signal_number)
		return EXIT_SIGNAL_BASE + server.signal_number;
	return vm->failed ? EXIT_HUTCH : EXIT_SUCCESS;
}
