#include "tests/unit/support.h"

#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

int enter_folder(void **state)
{
	AUTO_FREE char *pattern = xformat("%s/hutch-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;

	*state = folder;
	umask(0);
	return folder && chdir(folder) == 0 ? setenv("HOME", folder, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

int leave_folder(void **state)
{
	AUTO_FREE char *folder = *state;

	return chdir("/") ?: nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void put_text(const char *path, const char *text)
{
	AUTO_FREE char *folder = xstrdup(path);

	assert_true(make_folders(dirname(folder), 0755));
	assert_true(write_file(path, text, strlen(text), 0644));
}

void assert_file_holds(const char *path, const char *text)
{
	AUTO_BUFFER struct buffer content = {};

	assert_true(read_file(path, MIB, &content));
	assert_string_equal(content.data, text);
}

bool exists(const char *path)
{
	return lstat(path, &(struct stat){}) == 0;
}

uint32_t random_below(uint64_t *seed, size_t bound)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)((*seed >> 33) % bound);
}

void reports_open(struct reports *reports)
{
	int pair[2];

	make_socket_pair(SOCK_STREAM, pair);
	*reports = (struct reports){ pair[0], { .fd = pair[1], .limit = REPORT_SIZE_LIMIT } };
}

void reports_close(struct reports *reports)
{
	close(reports->fd);
	channel_close(&reports->channel);
}

void reports_discard(struct reports *reports)
{
	while (channel_fill(&reports->channel))
		while (channel_next(&reports->channel, &(struct message){}))
			;
}

void assert_reported(struct reports *reports, enum report_kind kind, const char *subject)
{
	struct message message = {};

	channel_fill(&reports->channel);
	assert_true(channel_next(&reports->channel, &message));
	assert_int_equal(message.type, kind);
	assert_string_equal(message.data, subject);
}
