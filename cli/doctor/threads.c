#include "cli/doctor/threads.h"

#include <glob.h>

#include "base/io.h"

/* In a file "stat", counted from the one after the name. */
enum {
	FIELD_PARENT = 1,
	FIELD_USER_TICKS = 11,
	FIELD_SYSTEM_TICKS,
};

void threads_free(struct threads *threads)
{
	free(threads->items);
}

/* Returns its number, or 0 unless it is of a child of `parent`. */
static long read_use(const char *path, pid_t parent, unsigned long *ticks)
{
	AUTO_STRINGS struct strings fields = {};
	AUTO_BUFFER struct buffer line = {};
	const char *rest = read_file(path, 4 * KIB, &line) ? strrchr(line.data, ')') : NULL;

	strings_add_split(&fields, rest ? rest + 1 : "", " ");
	if (fields.count <= FIELD_SYSTEM_TICKS ||
	    strtol(fields.items[FIELD_PARENT], NULL, 10) != parent)
		return 0;
	*ticks = strtoul(fields.items[FIELD_USER_TICKS], NULL, 10) +
		 strtoul(fields.items[FIELD_SYSTEM_TICKS], NULL, 10);
	return strtol(line.data, NULL, 10);
}

static void add_threads(struct threads *threads, long child, pid_t parent)
{
	AUTO_FREE char *pattern = xformat("/proc/%ld/task/*/stat", child);
	glob_t found = {};

	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct thread_use use = {};

		use.id = read_use(found.gl_pathv[i], parent, &use.ticks);
		threads->items = xresize(threads->items, threads->count + 1, sizeof(use));
		threads->items[threads->count++] = use;
	}
	globfree(&found);
}

struct threads threads_measure(pid_t parent)
{
	struct threads threads = {};
	glob_t found = {};

	glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		long child = read_use(found.gl_pathv[i], parent, &(unsigned long){ 0 });

		if (child)
			add_threads(&threads, child, parent);
	}
	globfree(&found);
	return threads;
}

long threads_find_busiest(const struct threads *before, const struct threads *after)
{
	struct thread_use busiest = {};

	FOR_EACH_OF(const struct thread_use, now, after->items, after->count)
		FOR_EACH_OF(const struct thread_use, then, before->items, before->count)
			if (then->id == now->id && now->ticks > then->ticks + busiest.ticks)
				busiest = (struct thread_use){ now->id, now->ticks - then->ticks };
	return busiest.id;
}
