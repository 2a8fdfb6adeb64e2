/* Small helpers used everywhere: array sizes, and resources that are freed by scope. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)
#define BIT(n) ((uint64_t)1 << (n))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array) \
	for (typeof (&(array)[0])(item) = (array); (item) < (array) + ARRAY_SIZE(array); (item)++)
#define FOR_EACH_OF(type, item, first, count) \
	for (typeof(type) *(item) = (first); (item) && (item) < (first) + (count); (item)++)
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NORETURN __attribute__((noreturn))
#define UNUSED __attribute__((unused))
#define PACKED __attribute__((packed))

/* Closes *fd if it is open, marks it closed and leaves errno alone. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_CLOSE CLEANUP(close_fd)
#define AUTO_FREE CLEANUP(free_pointer)

/* Hands a descriptor over to a new owner, so that the end of the scope does not close it. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* A system call's result, with failure as a negative errno. */
static inline int or_errno(long result)
{
	return result < 0 ? -errno : (int)result;
}

static inline bool equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && equal(text + length - tail, suffix);
}
