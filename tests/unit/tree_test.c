/* What a hostile guest could send to 'hutch cp'. */
#include <fcntl.h>
#include <sys/socket.h>

#include "protocol/tree.h"
#include "tests/unit/support.h"

struct step {
	uint32_t type;
	const char *text;
};

static bool receive(const struct step *steps)
{
	const struct tree tree = { AT_FDCWD, "in/target", "in/target", ".staged-" };
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	for (; steps->text; steps++)
		message_send(pair[0], steps->type, steps->text, strlen(steps->text));
	close(pair[0]);

	bool received = tree_receive(pair[1], &tree);

	close(pair[1]);
	return received;
}

#define FILE_NAMED(name)                               \
	{ TREE_FILE, name }, { TREE_DATA, "planted" }, \
	{                                              \
		TREE_END, ""                           \
	}
#define LINK_NAMED(name, to)                    \
	{ TREE_LINK, name }, { TREE_DATA, to }, \
	{                                       \
		TREE_END, ""                    \
	}

static void nothing_lands_outside_the_target(void **state UNUSED)
{
	static const struct {
		bool received;
		struct step steps[12];
	} streams[] = {
		{ true,
		  { { TREE_FOLDER, "../victim" },
		    FILE_NAMED("good"),
		    { TREE_END, "" },
		    FILE_NAMED("victim") } },
		{ false, { { TREE_FOLDER, "" }, FILE_NAMED("../victim") } },
		{ false, { { TREE_FOLDER, "" }, { TREE_FOLDER, ".." }, FILE_NAMED("victim") } },
		{ false,
		  { { TREE_FOLDER, "" },
		    LINK_NAMED("up", ".."),
		    { TREE_FOLDER, "up" },
		    FILE_NAMED("victim") } },
		{ true,
		  { { TREE_FOLDER, "" },
		    LINK_NAMED("link", "../victim"),
		    FILE_NAMED("link"),
		    { TREE_END, "" } } },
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
	assert_false(receive((const struct step[]){ { TREE_FILE, "x" }, { TREE_DATA, "ne" }, {} }));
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
