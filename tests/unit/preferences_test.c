#include "protocol/task/preferences.h"

#include "protocol/guest.h"
#include "supervisor/guest_preferences.h"
#include "tests/unit/support.h"

/* `given` has spaces between its variables, and @ for the working directory. So has `expected`. */
static void assert_told(const char *given, const char *expected)
{
	AUTO_FREE char *here = getcwd(NULL, 0), *workspace = xformat("%s/workspace", here);
	AUTO_STRINGS struct strings words = {}, preferences = {}, writable = {}, told = {};
	struct channel config = { .fd = -1 };
	struct message message;

	strings_add(&writable, workspace);
	strings_add_split(&words, given, " ");
	for (size_t i = 0; i < words.count; i++) {
		char *rest = words.items[i];
		const char *start = strsep(&rest, "@");

		strings_add_format(&preferences, "%s%s%s", start, rest ? here : "", rest ?: "");
	}
	guest_preferences_describe(&config, &preferences, &writable);
	config = (struct channel){ -1, MIB, config.output };
	while (channel_next(&config, &message)) {
		AUTO_FREE char *text = message_text(&message);
		const char *at = strstr(text, here);

		strings_add_format(&told, "%.*s%s%s", (int)(at ? at - text : INT_MAX), text,
				   at ? "@" : "", at ? at + strlen(here) : "");
	}
	channel_close(&config);

	AUTO_FREE char *line = strings_join(&told, " ");

	assert_string_equal(line, expected);
}

static void a_zone_comes_with_its_file_and_by_its_name_if_it_has_one(void **state UNUSED)
{
	put_text("zoneinfo/Far/Town", "TZif");
	put_text("own", "TZif");
	assert_int_equal(symlink("Town", "zoneinfo/Far/Village") |
				 symlink("zoneinfo/Far/Village", "localtime"),
			 0);
	assert_told("TZDIR=@/zoneinfo TZ=Far/Town", GUEST_ZONES "/Far/Town TZ=Far/Town");
	assert_told("TZ=:@/zoneinfo/Far/Town", GUEST_ZONES "/Far/Town TZ=Far/Town");
	assert_told("TZ=@/localtime", GUEST_ZONES "/Far/Village TZ=Far/Village");
	assert_told("TZDIR=@/zoneinfo TZ=../own", "/run/hutch-zones@/own TZ=/run/hutch-zones@/own");
	assert_told("TZ=<+03>-3", "TZ=<+03>-3");
	assert_told("TZ=", "TZ=");
}

static void no_other_file_or_variable_gets_in_that_way(void **state UNUSED)
{
	put_text("private", "a key");
	put_text("own", "TZif");
	put_text("workspace/zone", "TZif");
	assert_int_equal(symlink("../own", "workspace/link"), 0);
	assert_told("TZ=@/private", "TZ=@/private");
	assert_told("TZ=@/workspace/zone", "TZ=@/workspace/zone");
	assert_told("TZ=@/workspace/link", "TZ=@/workspace/link");
	assert_told("LC_TOKEN=a LC_TIME=C HOME=/home", "LC_TIME=C");
	put_text("terminals/6f/odd", "\x1e\x02");
	assert_told("TERMINFO_DIRS=:@/terminals TERM=odd", "/usr/share/terminfo/o/odd");
	assert_told("TERMINFO=@/terminals TERM=../terminals/6f/odd", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_zone_comes_with_its_file_and_by_its_name_if_it_has_one),
		TEST_IN_FOLDER(no_other_file_or_variable_gets_in_that_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
