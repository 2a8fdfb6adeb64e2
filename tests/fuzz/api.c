/*
 * Requests to a model's API: a body in a well-formed request, or else any bytes of the guest's and
 * the server's in turn. What reaches the server is judged by a list of the known ways out, and not
 * by the formats.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/interception.h"

#define WAY_OUT_KEYS                                                                         \
	" mcp_servers container prompt web_search_options plugins cachedContent urlContext " \
	"url_context googleSearch codeExecution fileData "
#define WAY_OUT_TYPES " url file_search mcp mcp_toolset code_interpreter web_fetch_20250910 "

static bool is_listed(const char *list, const char *word)
{
	AUTO_FREE char *spaced = xformat(" %s ", word);

	return strstr(list, spaced);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as jansson parses
static void check_content(json_t *value)
{
	const json_t *image = json_object_get(value, "image_url");
	const char *type = json_get_text(value, "type");
	const char *url = json_string_value(image) ?: json_get_text(image, "url");

	for (size_t i = 0; i < json_array_size(value); i++)
		check_content(json_array_get(value, i));
	if (equal(type, "image") || equal(type, "document"))
		assert_string_not_equal(json_get_text(json_object_get(value, "source"), "type"),
					"url");
	assert_null(strstr(json_get_text(value, "file_url"), "://"));
	assert_false(after_prefix(url, "https:"));
	assert_null(json_object_get(json_object_get(value, "fileData"), "fileUri"));
	if (json_is_object(value) && !ends_with(type, "_result") && !equal(type, "compaction"))
		check_content(json_object_get(value, "content") ?: json_object_get(value, "parts"));
}

static void check_names(json_t *object)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value)
		assert_false(is_listed(WAY_OUT_KEYS, name));
}

static void check_body(const char *text)
{
	AUTO_JSON *body = json_loads(
		text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	json_t *tool;
	size_t i;

	assert_true(json_is_object(body));
	check_names(body);
	json_array_foreach(json_object_get(body, "tools"), i, tool) {
		assert_false(is_listed(WAY_OUT_TYPES, json_get_text(tool, "type")));
		assert_null(json_object_get(tool, "urlContext"));
	}
	check_content(json_object_get(body, "messages") ?: json_object_get(body, "contents"));
	check_content(json_object_get(body, "input"));
}

static void send_body(struct bench *bench, struct input *input)
{
	static const char *const formats[] = { "anthropic", "openai-responses", "openai-chat",
					       "google" };
	AUTO_FREE char *head = xformat("POST /%s HTTP/1.1\r\nHost: a.test\r\nContent-Type: "
				       "application/json\r\nTransfer-Encoding: chunked\r\n\r\n",
				       INPUT_CHOICE(input, formats));
	struct buffer *in = &bench->session.guest.in;
	size_t size = 0;

	buffer_append_text(in, head);
	for (struct input piece; (piece = input_piece(input)).size > 0; size += piece.size) {
		AUTO_FREE char *line = xformat("%zx\r\n", piece.size);

		buffer_append_text(in, line);
		buffer_append(in, piece.data, piece.size);
		buffer_append_text(in, "\r\n");
		bench_run(bench);
		assert_int_equal(bench->to_server.size, 0);
	}
	buffer_append_text(in, "0\r\n\r\n");
	bench_run(bench);
	assert_true((bench->to_server.size == 0) == (bench->to_guest.size > 0));
	if (bench->to_server.size == 0)
		return;

	const char *body = strstr(bench->to_server.data, "\r\n\r\n") + strlen("\r\n\r\n");

	assert_int_equal(strlen(body), size);
	check_body(body);
}

void fuzz_api(struct input *input)
{
	uint64_t choice = input_number(input, 1) % 3;
	MODEL_BENCH(choice == 1 ? &http2_protocol : &http1_protocol);
	struct wire *wires[] = { &bench->session.guest, &bench->session.server };

	if (choice == 2) {
		send_body(bench, input);
		return;
	}
	for (size_t turn = 0; input->size > 0; turn ^= 1) {
		struct input piece = input_piece(input);

		buffer_append(&wires[turn]->in, piece.data, piece.size);
		bench_run(bench);
	}
	assert_true(choice == 1 || !strstr(bench->to_server.data, "\r\nUpgrade: "));
}
