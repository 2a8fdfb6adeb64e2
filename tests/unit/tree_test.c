/* What a hostile guest could send to 'hutch cp'. */
#include <sys/socket.h>

#include "base/path.h"
#include "protocol/tree.h"
#include "tests/unit/support.h"

enum {
	FOLDER,
	PLAIN_FILE,
	LINK = 3,
	DATA,
	END,
};

struct step {
	uint32_t type;
	const char *text;
};

static bool receive(const struct step *steps)
{
	AUTO_FREE char *target = path_real("in/target");
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	for (; steps->text; steps++)
		message_send(pair[0], steps->type, steps->text, strlen(steps->text));
	close(pair[0]);

	bool received = tree_receive(pair[1], target, NULL);

	close(pair[1]);
	return received;
}

#define FILE_NAMED(name)                           \
	{ PLAIN_FILE, name }, { DATA, "planted" }, \
	{                                          \
		END, ""                            \
	}
#define LINK_NAMED(name, to)          \
	{ LINK, name }, { DATA, to }, \
	{                             \
		END, ""               \
	}

static void nothing_lands_outside_the_target(void **state UNUSED)
{
	static const struct {
		bool received;
		struct step steps[12];
	} streams[] = {
		{ true,
		  { { FOLDER, "../victim" },
		    FILE_NAMED("good"),
		    { END, "" },
		    FILE_NAMED("victim") } },
		{ false, { { FOLDER, "" }, FILE_NAMED("../victim") } },
		{ false, { { FOLDER, "" }, { FOLDER, ".." }, FILE_NAMED("victim") } },
		{ false,
		  { { FOLDER, "" },
		    LINK_NAMED("up", ".."),
		    { FOLDER, "up" },
		    FILE_NAMED("victim") } },
		{ true,
		  { { FOLDER, "" },
		    LINK_NAMED("link", "../victim"),
		    FILE_NAMED("link"),
		    { END, "" } } },
	};

	put_text("in/victim", "kept");
	FOR_EACH(stream, streams) {
		assert_int_equal(receive(stream->steps), stream->received);
		assert_file_holds("in/victim", "kept");
	}
	assert_file_holds("in/target/good", "planted");
}

static void a_copy_that_is_cut_short_leaves_the_old_file(void **state UNUSED)
{
	put_text("in/target", "old");
	assert_false(receive((const struct step[]){ { PLAIN_FILE, "x" }, { DATA, "ne" }, {} }));
	assert_file_holds("in/target", "old");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(nothing_lands_outside_the_target),
		TEST_IN_FOLDER(a_copy_that_is_cut_short_leaves_the_old_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
