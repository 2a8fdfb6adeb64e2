/* What the guest sends on a connection that is passed through: a ClientHello, a plain request. */
#include "net/gateway/inspect.h"
#include "tests/fuzz/fuzz.h"

/* Every second piece is the server's. On the web's ports, nothing passes without the name. */
void fuzz_inspect(struct input *input)
{
	static const uint16_t ports[] = { 80, 443, 8080 };
	AUTO_BUFFER struct buffer sent = {};
	uint16_t port = INPUT_CHOICE(input, ports);
	struct inspector inspector;
	size_t passed = 0;

	inspector_init(&inspector, "a.test", port);
	for (ssize_t more = 0; input->size > 0 && more >= 0;) {
		struct input piece = input_piece(input), reply = input_piece(input);

		buffer_append(&sent, piece.data, piece.size);
		more = inspector_check(&inspector, sent.data + passed, sent.size - passed,
				       input->size == 0);
		passed += (size_t)MAX(more, 0);
		assert_between(passed, 0, sent.size);
		if (reply.size > 0)
			inspector_see_reply(&inspector, (const char *)reply.data, reply.size);
	}
	if (passed > 0 && port != 8080 && inspector.http.requests == 0)
		assert_int_equal(sent.data[0], 0x16);
	inspector_free(&inspector);
}
