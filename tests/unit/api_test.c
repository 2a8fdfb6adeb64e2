#include "policy/format.h"
#include "tests/unit/interception.h"
#include "tests/unit/model_formats.h"

#define SIGNED "Host: a.test\r\nAuthorization: Bearer " SHOWN "\r\n"
#define JSON "Content-Type: application/json\r\n"
#define POST "POST /anthropic HTTP/1.1\r\n" SIGNED
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

#define URL "'https://elsewhere.test/data'"
#define SAYS(block) "{'messages':[{'role':'user','content':[" block "]}]}"
#define INPUT(item) "{'input':[" item "]}"
#define PART(part) "{'contents':[{'role':'user','parts':[" part "]}]}"
#define TOOL(tool) "{'tools':[" tool "]}"
#define BY_URL(type) "{'type':'" type "','source':{'type':'url','url':" URL "}}"

/* A body, with ' for ", and a part of the refusal if it gets one. */
struct example {
	const char *body, *problem;
};

static char *check(const json_t *format, const char *text)
{
	AUTO_BUFFER struct buffer body = {};

	buffer_append_text(&body, text);
	for (char *quote = body.data; (quote = strchr(quote, '\''));)
		*quote = '"';
	return format_check_body(format, &body);
}

static void check_examples(const char *name, const struct example *examples)
{
	AUTO_JSON *formats = model_formats_load();

	for (const struct example *one = examples; one->body; one++) {
		AUTO_FREE char *problem = check(json_object_get(formats, name), one->body);

		if (one->problem ? !strstr(problem ?: "", one->problem) : problem != NULL)
			fail_msg("%s: %s", one->body, problem ?: "it passes");
	}
}

#define EXAMPLES(name, ...) check_examples(name, (const struct example[]){ __VA_ARGS__, {} })

static void a_url_passes_as_text_and_as_a_client_tools_input(void **state UNUSED)
{
	EXAMPLES("anthropic",
		 { "{'system':" URL ",'messages':[{'role':'user','content':" URL "}]}" },
		 { SAYS("{'type':'text','text':" URL ",'cache_control':{'type':'ephemeral'}}") },
		 { SAYS("{'type':'tool_use','id':'a','name':'b','input':" BY_URL("image") "}") },
		 { SAYS("{'type':'tool_result','content':[{'type':'image','source':"
			"{'type':'base64','media_type':'image/png','data':'AA/+'}}]}") },
		 { TOOL("{'name':'web_fetch','description':" URL
			",'input_schema':{'type':'url'}}") },
		 { "{'anthropic_version':'bedrock-2023-05-31','anthropic_beta':['a-1'],"
		   "'tools':[{'type':'bash_20250124','name':'bash'}]}" });
	EXAMPLES("openai-responses", { "{'input':" URL "}" },
		 { INPUT("{'type':'function_call','name':'a','arguments':" URL "}") },
		 { INPUT("{'role':'user','content':[{'type':'input_text','text':" URL "},"
			 "{'type':'input_image','image_url':'data:image/png;base64,AA'}]}") },
		 { TOOL("{'type':'namespace','tools':[{'type':'function','name':'mcp'}]}") },
		 { TOOL("{'type':'web_search','external_web_access':false}") });
	EXAMPLES("openai-chat", { SAYS("{'type':'text','text':" URL "}") },
		 { SAYS("{'type':'image_url','image_url':{'url':'data:image/png;base64,AA'}}") },
		 { TOOL("{'type':'function','function':{'name':'a','parameters':{'$id':" URL
			"}}}") });
	EXAMPLES("google", { PART("{'text':" URL "}") },
		 { PART("{'functionCall':{'name':'a','args':{'fileData':" URL "}}}") },
		 { TOOL("{'functionDeclarations':[{'name':'urlContext'}]}") });
	EXAMPLES("bedrock-count", { "{'input':{'invokeModel':{'body':'e30='}}}" });
	EXAMPLES("copilot-routing", { "{'prompt':" URL "}" });
	EXAMPLES("github-mcp", { "{'id':1,'method':'tools/call','params':{'name':'get_me'}}" });
}

static void anthropic_is_asked_to_fetch_and_run_nothing(void **state UNUSED)
{
	EXAMPLES("anthropic",
		 { "{'mcp_servers':[{'type':'url','url':" URL "}]}", "body.mcp_servers is not" },
		 { "{'container':'a'}", "body.container is not" },
		 { "{'of_tomorrow':true}", "body.of_tomorrow is not" },
		 { TOOL("{'name':'a'},{'type':'web_fetch_20250910'}"),
		   "body.tools[1] has the type web_fetch_20250910" },
		 { TOOL("{'type':'web_search_20250305'}"), "web_search" },
		 { TOOL("{'type':'code_execution_20250825'}"), "code_execution" },
		 { TOOL("{'type':'mcp_toolset'}"), "mcp_toolset" },
		 { TOOL("{'type':'of_tomorrow'}"), "of_tomorrow" },
		 { TOOL("{'name':'a','callback':" URL "}"), "tools[0].callback" },
		 { SAYS(BY_URL("image")), "body.messages[0].content[0].source has the type url" },
		 { SAYS("{'type':'tool_result','content':[" BY_URL("document") "]}"), "type url" },
		 { SAYS("{'type':'document','source':{'type':'content','content':[" BY_URL(
			   "image") "]}}"),
		   "type url" },
		 { SAYS("{'type':'image','source':{'type':'file','file_id':'a'}}"), "type file" },
		 { SAYS("{'type':'image','source':{'type':'base64','data':" URL "}}"), ".data" },
		 { SAYS("{'type':'tool_addition','tool':{'type':'tool_definition','definition':"
			"{'type':'web_fetch_20250910'}}}"),
		   "web_fetch" },
		 { "{'system':[" BY_URL("image") "]}", "type url" },
		 { "{'fallbacks':[{'model':'a','tools':[{}]}]}", "fallbacks[0].tools" });
}

static void openai_is_asked_to_fetch_and_run_nothing(void **state UNUSED)
{
	EXAMPLES("openai-responses", { TOOL("{'type':'mcp','server_url':" URL "}"), "type mcp" },
		 { TOOL("{'type':'code_interpreter'}"), "code_interpreter" },
		 { TOOL("{'type':'shell','environment':{'type':'container_auto'}}"), "type shell" },
		 { TOOL("{'type':'web_search'}"), "without external_web_access" },
		 { TOOL("{'type':'web_search','external_web_access':null}"), "without" },
		 { TOOL("{'type':'web_search','external_web_access':[]}"), "without" },
		 { TOOL("{'type':'web_search','external_web_access':true}"), "access is not" },
		 { TOOL("{'type':'namespace','tools':[{'type':'mcp'}]}"), "type mcp" },
		 { INPUT("{'type':'additional_tools','tools':[{'type':'mcp'}]}"), "type mcp" },
		 { INPUT("{'content':[{'type':'input_image','image_url':" URL "}]}"), "image_url" },
		 { INPUT("{'type':'function_call_output','output':[{'type':'input_file',"
			 "'file_url':" URL "}]}"),
		   "file_url" },
		 { "{'tool_choice':{'type':'web_search_preview'}}", "tool_choice" },
		 { "{'prompt':{'id':'stored'}}", "body.prompt" });
	EXAMPLES("openai-chat", { "{'web_search_options':{}}", "web_search_options" },
		 { "{'plugins':[{'id':'web'}]}", "plugins" },
		 { "{'data_sources':[{'type':'azure_search'}]}", "data_sources" },
		 { "{'api_base':" URL "}", "api_base" },
		 { "{'model':'gpt-4o-Search-preview'}", "body.model" },
		 { "{'model':'a/b:online'}", "body.model" },
		 { TOOL("{'type':'openrouter:web_fetch'}"), "web_fetch" },
		 { SAYS("{'type':'image_url','image_url':" URL "}"), "image_url" },
		 { SAYS("{'type':'image_url','image_url':{'url':" URL "}}"), "image_url.url" },
		 { SAYS("{'type':'file','file':{'file_data':" URL "}}"), "file_data" });
	EXAMPLES("copilot-routing", { TOOL("{}"), "tools" });
	EXAMPLES("github-mcp",
		 { "{'method':'tools/call','params':{'name':'web_search'}}", "name" });
}

static void google_is_asked_to_fetch_and_run_nothing(void **state UNUSED)
{
	EXAMPLES("google", { TOOL("{'urlContext':{}}"), "tools[0].urlContext" },
		 { TOOL("{'url_context':{}}"), "url_context" },
		 { "{'tools':{'googleSearch':{}}}", "tools.googleSearch" },
		 { TOOL("{'functionDeclarations':[],'codeExecution':{}}"), "codeExecution" },
		 { TOOL("{'mcpServers':[]}"), "mcpServers" },
		 { PART("{'fileData':{'fileUri':" URL "}}"), "fileData" },
		 { PART("{'text':'','file_data':{'file_uri':" URL "}}"), "file_data" },
		 { PART("{'functionResponse':{'parts':[{'fileData':{}}]}}"), "fileData" },
		 { "{'generateContentRequest':" PART("{'fileData':{}}") "}", "fileData" },
		 { "{'cachedContent':'cachedContents/a'}", "cachedContent" });
}

static void a_body_that_a_server_could_read_otherwise_is_refused(void **state UNUSED)
{
	EXAMPLES("anthropic", { "{'tools':[{'type':'web_fetch'}],'tools':[]}", "duplicate" },
		 { TOOL("{'type':'web_fetch','t\\u0079pe':'custom'}"), "duplicate" },
		 { "{'mcp\\u005fservers':[]}", "mcp_servers" },
		 { TOOL("{'name':'a','Type':'web_fetch'}"), ".Type" },
		 { TOOL("{'type':['web_fetch']}"), "tools[0]" },
		 { TOOL("{'type':'custom\\u0000web_fetch'}"), "tools[0]" },
		 { TOOL("[[{'type':'web_fetch'}]]"), "tools[0][0][0]" },
		 { "{'tools':'[{}]'}", "body.tools" }, { "{'model':'a\\u0000:online'}", "model" },
		 { "{'$required':1}", "$required" }, { "{}{}", "strict" }, { "{/**/}", "strict" },
		 { "\xef\xbb\xbf{}", "strict" }, { "{'system':'\xc0\xa2'}", "strict" },
		 { "{'system':'\\", "strict" }, { "", "strict" }, { "[{}]", "not a JSON object" },
		 { "{'system':'\\u0000','max_tokens':99999999999999999999,'tools':null}" });
}

static void half_a_surrogate_pair_is_sent_as_it_was_read(void **state UNUSED)
{
	AUTO_JSON *formats = model_formats_load();
	AUTO_BUFFER struct buffer body = {};

	buffer_append_text(&body, "{\"system\":\"\\ud83d\\uDE00 \\ud83d \\ude00 \\\\ud83d\"}");
	assert_null(format_check_body(json_object_get(formats, "anthropic"), &body));
	assert_string_equal(body.data, "{\"system\":\"\\ud83d\\uDE00 \\ufffd \\ufffd \\\\ud83d\"}");
}

static void a_body_of_too_many_or_too_deep_values_is_refused(void **state UNUSED)
{
	AUTO_FREE char *many = memset(xalloc(2 * MIB), '[', 2 * MIB - 1);
	AUTO_FREE char *text = xformat("{'system':'%s'}", many);
	AUTO_FREE char *deep = xformat("{'tools':%.5000s", many);

	EXAMPLES("anthropic", { text }, { many, "a million values" }, { deep, "depth" });
}

static void send_bytes(struct bench *bench, const void *data, size_t size)
{
	buffer_append(&bench->session.guest.in, data, size);
	bench_run(bench);
}

#define guest_says(text) send_bytes(bench, text, strlen(text))

static void nothing_leaves_before_the_whole_body_has_passed(void **state UNUSED)
{
	MODEL_BENCH(&http1_protocol);

	guest_says(POST JSON "Expect: 100-continue\r\n" CHUNKED);
	assert_string_equal(bench->to_guest.data, "HTTP/1.1 100 Continue\r\n\r\n");
	guest_says("3\r\n{\"a\r\n4\r\n\":1}\r\n0\r\n\r\n");
	assert_contains(bench->to_guest.data, "HTTP/1.1 400");
	assert_contains(bench->to_guest.data, "body.a is not allowed");
	assert_contains(bench->to_guest.data, "--no-api-check");
	guest_says(POST JSON "Expect: 100-continue\r\n" CHUNKED "1\r\n{\r\n1\r\n}\r\n");
	assert_string_equal(bench->to_server.data, "");
	guest_says("0\r\n\r\n");
	assert_string_equal(bench->to_server.data,
			    "POST /anthropic HTTP/1.1\r\nHost: a.test\r\n"
			    "Authorization: Bearer " REAL "\r\n" JSON "content-length: 2\r\n"
			    "accept-encoding: identity\r\nConnection: keep-alive\r\n\r\n{}");
}

static void a_head_that_changes_how_the_body_is_read_is_refused(void **state UNUSED)
{
#define BODY "Content-Length: 2\r\n\r\n{}"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	static const char *const cases[][2] = {
		{ POST "Content-Type: Application/JSON; charset=UTF-8\r\n" BODY },
		{ "POST /google?alt=sse HTTP/1.1\r\n" SIGNED JSON BODY },
		{ "GET /no-body?limit=5 HTTP/1.1\r\n" SIGNED "\r\n" },
		{ POST JSON "Content-Encoding: gzip\r\n" BODY, " 415 " },
		{ POST JSON "Content-Encoding: identity\r\nContent_Encoding: br\r\n" BODY,
		  " 415 " },
		{ POST "Content-Type: application/json; charset=utf-7\r\n" BODY, " 400 " },
		{ POST JSON "Content-Type: application/x-protobuf\r\n" BODY, " 400 " },
		{ POST BODY, " 400 " },
		{ POST JSON "Content-Length: 104857601\r\n\r\n", " 413 " },
		{ POST JSON CHUNKED "2\r\n{}\r\n0\r\nContent-Encoding: br\r\n\r\n", " 400 " },
		{ POST JSON "\r\n", " 400 " },
		{ "POST /google?alt=sse&%24ct=a HTTP/1.1\r\n" SIGNED JSON BODY, " 400 " },
		{ "GET /no-body?$httpMethod=POST HTTP/1.1\r\n" SIGNED "\r\n", " 400 " },
		{ "GET /no-body HTTP/1.1\r\n" SIGNED BODY, " 400 " },
		{ "GET /no-body HTTP/1.1\r\n" SIGNED UPGRADE, " 400 " },
		{ "GET /anthropic HTTP/1.1\r\n" SIGNED UPGRADE, " 426 " },
		{ "POST /anthropic/batches HTTP/1.1\r\n" SIGNED JSON BODY, " 403 " },
	};

	FOR_EACH(one, cases) {
		MODEL_BENCH(&http1_protocol);

		guest_says((*one)[0]);
		assert_contains((*one)[1] ? bench->to_guest.data : bench->to_server.data,
				(*one)[1] ?: REAL);
		assert_true(!(*one)[1] || bench->to_server.size == 0);
	}
}

static void bodies_are_bounded_each_and_together(void **state UNUSED)
{
	AUTO_FREE char *chunk = xformat("100000\r\n%*s\r\n", (int)MIB, "");

	for (size_t others = 0; others <= 200 * MIB; others += 200 * MIB) {
		MODEL_BENCH(&http1_protocol);
		size_t sent = 0;

		bench->gateway.held_bytes = others;
		guest_says(POST JSON CHUNKED);
		for (; bench->to_guest.size == 0; sent += MIB) {
			assert_between(bench->gateway.held_bytes, others, API_HELD_LIMIT);
			guest_says(chunk);
		}
		assert_int_equal(sent > API_BODY_LIMIT, others == 0);
		assert_contains(bench->to_guest.data, others ? " 503 " : " 413 ");
		assert_int_equal(bench->to_server.size, 0);
		assert_int_equal(bench->session.phase, SESSION_CLOSING);
		bench->gateway.held_bytes -= others;
	}
}

static ssize_t give_body(nghttp2_session *peer UNUSED, int32_t id UNUSED, uint8_t *data,
			 size_t room, uint32_t *flags, nghttp2_data_source *source,
			 void *context UNUSED)
{
	size_t size = MIN(room, strlen(source->ptr));

	memcpy(data, source->ptr, size);
	source->ptr = (char *)source->ptr + size;
	*flags |= *(char *)source->ptr ? 0 : NGHTTP2_DATA_FLAG_EOF;
	return (ssize_t)size;
}

/* Each body is longer than the windows. */
static void http2_streams_are_checked_side_by_side(void **state UNUSED)
{
	const nghttp2_nv head[] = { PAIR(":method", "POST"), PAIR(":scheme", "https"),
				    PAIR(":path", "/anthropic"), PAIR(":authority", "a.test"),
				    PAIR("content-type", "application/json") };
	AUTO_FREE char *bad = xformat("{%*s\"container\":\"bad\"}", 5000000, "");
	AUTO_FREE char *good = xformat("{%*s\"system\":\"good\"}", 5000000, "");
	nghttp2_session *guest = bench_make_peer(false), *server = bench_make_peer(true);
	char *const bodies[] = { bad, good };
	bool refused = false, arrived = false;
	MODEL_BENCH(&http2_protocol);

	FOR_EACH(body, bodies)
		nghttp2_submit_request(guest, NULL, head, ARRAY_SIZE(head),
				       &(nghttp2_data_provider){ { .ptr = *body }, give_body },
				       NULL);
	for (int round = 0; round < 300; round++) {
		const struct buffer *answer = &bench->to_guest, *sent = &bench->to_server;

		refused |= memmem(answer->data, answer->size, "body.container", 14) != NULL;
		bench_talk(bench, guest, &bench->session.guest, &bench->to_guest);
		arrived |= memmem(sent->data, sent->size, "\"good\"}", 7) != NULL;
		bench_talk(bench, server, &bench->session.server, &bench->to_server);
	}
	assert_true(refused && arrived);
	assert_int_equal(nghttp2_session_get_last_proc_stream_id(server), 1);
	assert_int_equal(bench->gateway.held_bytes, 0);
	nghttp2_session_del(guest);
	nghttp2_session_del(server);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_url_passes_as_text_and_as_a_client_tools_input),
		TEST(anthropic_is_asked_to_fetch_and_run_nothing),
		TEST(openai_is_asked_to_fetch_and_run_nothing),
		TEST(google_is_asked_to_fetch_and_run_nothing),
		TEST(a_body_that_a_server_could_read_otherwise_is_refused),
		TEST(half_a_surrogate_pair_is_sent_as_it_was_read),
		TEST(a_body_of_too_many_or_too_deep_values_is_refused),
		TEST(nothing_leaves_before_the_whole_body_has_passed),
		TEST(a_head_that_changes_how_the_body_is_read_is_refused),
		TEST(bodies_are_bounded_each_and_together),
		TEST(http2_streams_are_checked_side_by_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
