/*
 * What hutch serve reads: a client's request, a guest's response, and an upload. The server has
 * room for no sandbox, so a request gets as far as it can without one.
 */
#include <sys/socket.h>

#include "base/io.h"
#include "cli/serve/server.h"
#include "protocol/multipart.h"
#include "tests/fuzz/fuzz.h"

#define KEY "the-key"

/* Returns the end that is to read it. */
static int deliver(const struct buffer *text, int *own)
{
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	assert_true(write_all(pair[0], text->data, text->size));
	shutdown(pair[0], SHUT_WR);
	*own = pair[0];
	return pair[1];
}

static void read_upload(int fd)
{
	CLEANUP(multipart_close) struct multipart form;
	const char *data;
	char *name;

	assert_true(multipart_open(&form, fd, "multipart/form-data; boundary=b"));
	for (; multipart_next(&form, &name) == MULTIPART_PART; free(name))
		for (ssize_t size; (size = multipart_read(&form, &data)) > 0;)
			assert_null(memmem(data, (size_t)size, "\r\n--b", 5));
	close(fd);
}

/* Its fields are written out again, so none may hold a line's end. */
static void read_response(int fd)
{
	CLEANUP(link_close) struct link link = { fd };
	AUTO_INCOMING answer;

	if (incoming_read_head(&answer, &link, HTTP_RESPONSE, INT64_MAX))
		FOR_EACH_FIELD(field, &answer.head)
			assert_true(!strpbrk(field->name, "\r\n:") &&
				    !strpbrk(field->value, "\r\n"));
}

static void read_stream_request(int fd)
{
	struct call call = { NULL, { fd }, .style = CALL_STREAM };

	if (call_open(&call)) {
		free(job_find_user(&call));
		json_decref(call_read_json(&call));
	}
	call_close(&call);
}

static void answer_request(int fd, int own, bool has_key)
{
	AUTO_BUFFER struct buffer answer = {};
	AUTO_POLICY policy;
	struct server server = {
		&policy, KEY, NULL, { &policy, .lock = PTHREAD_MUTEX_INITIALIZER }
	};
	struct call call = { &server, { fd } };

	policy_init(&policy);
	policy.serving.sandbox_limit = 0;
	strings_add(&policy.serving.registries, "registry.test/own/");
	server_answer(&call);
	call_close(&call);
	assert_true(read_to_end(own, MIB, &answer));
	assert_non_null(after_prefix(answer.data, "HTTP/1.1 "));
	assert_true(has_key || answer.data[strlen("HTTP/1.1 ")] >= '4');
}

void fuzz_serve(struct input *input)
{
	uint64_t choice = input_number(input, 1) % 5;
	AUTO_BUFFER struct buffer text = {}, rest = input_rest(input);
	AUTO_FREE char *head = xformat("POST /sandboxes HTTP/1.1\r\nX-API-Key: " KEY
				       "\r\nContent-Length: %zu\r\n\r\n",
				       rest.size);
	AUTO_CLOSE int own = -1;

	buffer_append_text(&text, choice == 4 ? head : "");
	buffer_append(&text, rest.data, rest.size);

	int fd = deliver(&text, &own);

	if (choice == 0)
		read_upload(fd);
	else if (choice == 1)
		read_response(fd);
	else if (choice == 2)
		read_stream_request(fd);
	else
		answer_request(fd, own, memmem(text.data, text.size, KEY, strlen(KEY)));
}
