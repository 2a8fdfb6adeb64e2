#include "workspace/diff/comparison.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "workspace/host_tools.h"

#define STAGING "/staging"
#define SECTION_START "diff --git "

enum {
	BATCH_COUNT = 1000,
	BATCH_SIZE = 16 * MIB,
	LARGEST_PAGE = 64 * KIB,
};

void comparison_bind(struct jail *jail)
{
	jail_add_scratch(
		jail, "." STAGING,
		BATCH_SIZE + 2 * (COMPARISON_FILE_LIMIT + BATCH_COUNT * (uint64_t)LARGEST_PAGE));
}

/* Of one width, so that git's order is theirs. */
static char *name_staged(char side, size_t index)
{
	return xformat(STAGING "/%c/%010zu", side, index);
}

static bool stage_content(char side, size_t index, const struct content *content)
{
	AUTO_FREE char *name = name_staged(side, index);
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return fd >= 0 && disk_copy_range(content->fd, content->offset, fd, 0, content->size);
}

static void unstage(size_t index)
{
	for (const char *side = "ab"; *side; side++) {
		AUTO_FREE char *name = name_staged(*side, index);

		unlink(name);
	}
}

/* Returns the bytes that it took. */
static uint64_t stage(const struct comparison *comparison, size_t index)
{
	struct pair *pair = &comparison->pairs[index];
	const struct change *change = pair->difference->change;
	bool is_in_place = pair->has_old && change_left_content(change);
	uint64_t limit = comparison->encodes_binary ? COMPARISON_FILE_LIMIT : COMPARISON_TEXT_LIMIT;
	AUTO_CONTENT(old);
	AUTO_CONTENT(new);

	if (pair->difference->kind == DIFFERENCE_RENAMED || (!pair->has_old && !pair->has_new) ||
	    (is_in_place && pair->has_new))
		return 0;
	if (is_in_place)
		pair->problem = "the task changed only its mode, so its old content was not kept";
	else if (pair->has_old && !change_open_old(comparison->changes, change, &old))
		pair->problem = "its old content is gone";
	else if (old.is_spoiled)
		pair->problem = "its old content was not copied, and has since been edited";
	else if (pair->has_new && !changes_open_current(comparison->changes, change->path, &new))
		pair->problem = "it cannot be read";
	else if (old.size > limit || new.size > limit)
		pair->is_too_large = true;
	else if ((pair->has_old && !stage_content('a', index, &old)) ||
		 (pair->has_new && !stage_content('b', index, &new)))
		pair->problem = "it cannot be read to its end";
	else
		return old.size + new.size;
	unstage(index);
	return 0;
}

static void end_batch(struct comparison *comparison)
{
	int status;

	if (!comparison->stream)
		return;
	fclose(comparison->stream);
	comparison->stream = NULL;
	if (waitpid(comparison->git, &status, 0) < 0 || !WIFEXITED(status))
		die("git was killed as it compared the files; is memory short?");
	if (WEXITSTATUS(status) == EXIT_HUTCH)
		die("that takes git, in /usr/bin or /usr/local/bin; install it");
	if (WEXITSTATUS(status) > 1)
		die("git could not compare the files, and exited with %d", WEXITSTATUS(status));
	if (!disk_remove(STAGING "/a") || !disk_remove(STAGING "/b"))
		die("cannot empty the staging folder: %m");
}

static void begin_batch(struct comparison *comparison)
{
	size_t end = MIN(comparison->count, comparison->staged + BATCH_COUNT);
	AUTO_STRINGS struct strings command = {};
	int fd;

	if (!make_folders(STAGING "/a", 0755) || !make_folders(STAGING "/b", 0755))
		die("cannot make a staging folder: %m");
	for (uint64_t size = 0; comparison->staged < end && size < BATCH_SIZE;)
		size += stage(comparison, comparison->staged++);
	strings_add_split(&command, "GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1", " ");
	host_tools_git(&command, "/nonexistent", STAGING);
	strings_add(&command, "-c");
	strings_add_format(&command, "core.bigFileThreshold=%d", COMPARISON_TEXT_LIMIT);
	strings_add_split(&command, "diff --no-index --no-renames --no-prefix", " ");
	strings_add_split(&command, comparison->encodes_binary ? "--binary a b" : "a b", " ");
	comparison->git = host_tools_start_here(&command, &fd);
	if (comparison->git < 0 || !(comparison->stream = fdopen(fd, "r")))
		die("cannot start git: %m");
}

/* Reads ahead to a line that belongs to some pair. False at the end of the batch. */
static bool peek(struct comparison *comparison)
{
	while (comparison->length <= 0) {
		comparison->length =
			getline(&comparison->line, &comparison->room, comparison->stream);
		if (comparison->length <= 0)
			return false;
		if (after_prefix(comparison->line, SECTION_START)) {
			const char *slash = strchr(comparison->line, '/');

			comparison->section = slash ? strtoul(slash + 1, NULL, 10) : 0;
			comparison->length = 0;
		}
	}
	return true;
}

const char *comparison_read(struct comparison *comparison, size_t *length)
{
	if (!peek(comparison) || comparison->section > comparison->current)
		return NULL;
	*length = (size_t)comparison->length;
	comparison->length = 0;
	return comparison->line;
}

const struct pair *comparison_next(struct comparison *comparison)
{
	if (comparison->stream) {
		for (size_t length; comparison_read(comparison, &length);)
			continue;
		comparison->current++;
	}
	if (comparison->current < comparison->staged)
		return &comparison->pairs[comparison->current];
	end_batch(comparison);
	if (comparison->current == comparison->count) {
		free(comparison->line);
		comparison->line = NULL;
		return NULL;
	}
	begin_batch(comparison);
	return &comparison->pairs[comparison->current];
}
