#include <sys/socket.h>

#include "base/text.h"
#include "supervisor/audit/findings.h"
#include "tests/unit/support.h"

static void escaped_text_cannot_drive_a_terminal(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "plain \xc3\xa9 \xe6\x97\xa5", "plain \xc3\xa9 \xe6\x97\xa5" },
		{ "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },	       /* CSI as one character */
		{ "\xe2\x80\x8b", "\\xe2\\x80\\x8b" }, /* zero-width space */
		{ "\xc0\x9b\xe2", "\\xc0\\x9b\\xe2" }, /* overlong, and cut short */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
	};
	char out[64], small[8];

	FOR_EACH(pair, cases) {
		text_escape(out, sizeof(out), (*pair)[0]);
		assert_string_equal(out, (*pair)[1]);
	}
	text_escape(small, sizeof(small), "\n\n\n\n");
	assert_string_equal(small, "\\x0a");
}

static void a_quoted_word_stays_one_word_in_a_shell(void **state UNUSED)
{
	AUTO_FREE char *plain = text_quote("a.test:22"), *odd = text_quote("a'; $(b)");

	assert_string_equal(plain, "a.test:22");
	assert_string_equal(odd, "'a'\\''; $(b)'");
}

static void messages_survive_being_split_anywhere(void **state UNUSED)
{
	struct channel sender = { .fd = -1 }, receiver = { .limit = 16 };
	struct message message;
	uint32_t received = 0;
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	receiver.fd = pair[1];
	for (uint32_t i = 0; i < 10; i++)
		channel_put(&sender, i, "0123456789", i);
	for (size_t i = 0; i < sender.output.size; i++) {
		assert_true(write_all(pair[0], sender.output.data + i, 1));
		assert_true(channel_fill(&receiver));
		for (; channel_next(&receiver, &message); received++) {
			assert_int_equal(message.type, received);
			assert_int_equal(message.size, received);
			assert_memory_equal(message.data, "0123456789", received);
		}
	}
	assert_int_equal(received, 10);

	assert_true(message_send(pair[0], 0, "seventeen letters", 17));
	channel_fill(&receiver);
	assert_false(channel_next(&receiver, &message));
	assert_true(receiver.closed);
	close(pair[0]);
	channel_close(&sender);
	channel_close(&receiver);
}

static void a_flood_of_reports_is_bounded_and_buries_no_other_kind(void **state UNUSED)
{
	static struct findings findings;
	struct report report;

	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *name = xformat("host%d.test", i / 2);

		findings_add(&findings, &(struct report){ REPORT_UNLISTED, { name } });
	}
	findings_add(&findings, &(struct report){ REPORT_WRITE, { "CLAUDE.md" } });
	assert_true(report_read(&(struct message){ REPORT_WRITE, 7, "x\0\0\0\0\0" }, &report));
	assert_false(report_read(&(struct message){ REPORT_WRITE, 3, "unterminated" }, &report));
	assert_false(
		report_read(&(struct message){ REPORT_KIND_COUNT, 7, "x\0\0\0\0\0" }, &report));
	assert_int_equal(findings.kinds[REPORT_UNLISTED].count, FINDING_LIMIT);
	assert_string_equal(findings.kinds[REPORT_UNLISTED].items[1].fields[0], "host1.test");
	assert_true(findings.kinds[REPORT_UNLISTED].more);
	assert_int_equal(findings.kinds[REPORT_WRITE].count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(escaped_text_cannot_drive_a_terminal),
		TEST(a_quoted_word_stays_one_word_in_a_shell),
		TEST(messages_survive_being_split_anywhere),
		TEST(a_flood_of_reports_is_bounded_and_buries_no_other_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
