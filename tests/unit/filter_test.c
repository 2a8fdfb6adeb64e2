#include "protocol/task/filter.h"
#include "tests/unit/support.h"

static char *filter_in_pieces(const char *text, size_t piece)
{
	struct filter filter = {};
	struct buffer out = {};

	buffer_append(&out, "", 0);
	for (size_t at = 0; at < strlen(text); at += piece)
		filter_feed(&filter, text + at, MIN(piece, strlen(text) - at), &out);
	return out.data;
}

static void assert_filtered(const char *text, const char *expected)
{
	for (size_t piece = 1; piece <= strlen(text); piece += 1 + piece / 8) {
		AUTO_FREE char *out = filter_in_pieces(text, piece);

		assert_string_equal(out, expected);
	}
}

static void what_draws_passes_unchanged(void **state UNUSED)
{
	static const char text[] =
		"plain\r\n\t\b\a caf\xc3\xa9 \xe2\x80\x9d \xf0\x9f\x90\x87 \xc2\xa0"
		"\033[?1049h\033[38:2::1:2:3m\033[1;24r\033[6n\033[>4;2m\033[22;0t\033[2 "
		"q\033(0lqk\033(B\0337\033M\0338"
		"\033]0;title "
		"\xe2\x9c\xb3\a\033]8;;https://a.test\033\\link\033]8;;\033\\\033]11;?\a\033]112\a";

	assert_filtered(text, text);
}

static void what_reaches_beyond_the_screen_is_dropped(void **state UNUSED)
{
	static const char *const sequences[] = {
		"\033]52;c;aGk=\a",
		"\033]52;c;?\033\\",
		"\033]052;c;aGk=\a",
		"\033]5\n2;c;aGk=\a",
		"\033\005]52;c;aGk=\a",
		"\xc2\x9d"
		"52;c;aGk=\xc2\x9c",
		"\033]0;x\xc2\x9d"
		"52;c;aGk=\a",
		"\033]1337;File=name=eA==:aGk=\a",
		"\033]5113;ac=send\033\\",
		"\033]5522;type=read\033\\",
		"\033]9;7;calc\a",
		"\033]7;file://a.test/\a",
		"\033_Gt=f;L2V0Yy9wYXNzd2Q=\033\\",
		"\033P$qinjected\033\\",
		"\033[21t\033[5i\033%@",
		"\030",
	};

	FOR_EACH(sequence, sequences) {
		AUTO_FREE char *text = xformat("a%sb", *sequence);

		assert_filtered(text, "ab");
	}
	assert_filtered("\033Ptmux;\033\033]52;c;aGk=\a\033\\", "\033\\");
	assert_filtered("\x9d"
			"52;",
			"\xef\xbf\xbd"
			"52;");
}

static void a_sequence_of_any_length_takes_no_memory(void **state UNUSED)
{
	AUTO_FREE char *text = xformat("a\033]0;%09000d\ab\033[%09000dmc", 0, 0);

	assert_filtered(text, "abc");
}

/*
 * The second pass would drop something if leaving one sequence out had joined the halves of
 * another.
 */
static void nothing_that_is_dropped_can_be_pieced_together(void **state UNUSED)
{
	static const char *const parts[] = { "\033", "]",    "52;",  "0;",    "\a",  "\\",
					     "[",    "P",    "\030", "\n",    "5",   "2",
					     "\xc2", "\x9d", "m",    "\033]", "\xe0" };
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer text = {};

		for (int i = 0; i < 12; i++) {
			const char *part = parts[random_below(&seed, ARRAY_SIZE(parts))];

			buffer_append(&text, part, strlen(part));
		}

		AUTO_FREE char *once = filter_in_pieces(text.data, 5),
			       *twice = filter_in_pieces(once, 1);

		assert_string_equal(once, twice);
		assert_null(strstr(once, "\033]5") ?: strstr(once, "\033P") ?: strstr(once, "\xc2\x9d"));
	}
}

static void a_replay_sets_no_mode_and_asks_for_no_answer(void **state UNUSED)
{
	static const char drawn[] = "a\033[38:2::1:2:3m\033[2K\033[1;2H\0337\033]8;;x\a";
	static const char others[] =
		"\033[c\033[>0c\033[6n\033[?1049h\033[?2026$p\033[>1u\033[>4;2m"
		"\033[18t\033[1;5r\033[4h\033]11;?\a\033]0;title\a\033Z\033=\033c"
		"\033(0\033#8\xc2\x9b"
		"6n\xc2\x9a";
	struct filter filter = { .only_draws = true };
	AUTO_BUFFER struct buffer out = {};

	filter_feed(&filter, others, strlen(others), &out);
	filter_feed(&filter, drawn, strlen(drawn), &out);
	assert_string_equal(out.data, drawn);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_draws_passes_unchanged),
		TEST(what_reaches_beyond_the_screen_is_dropped),
		TEST(a_sequence_of_any_length_takes_no_memory),
		TEST(nothing_that_is_dropped_can_be_pieced_together),
		TEST(a_replay_sets_no_mode_and_asks_for_no_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
