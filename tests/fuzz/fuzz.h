/*
 * The fuzzers. Each takes any bytes, hands them to a parser as its peer would, and asserts what
 * must hold whatever they are. They run in an empty folder, which they may fill.
 */
#pragma once

#include "tests/unit/support.h"

struct input {
	const uint8_t *data;
	size_t size;
};

/* Little-endian. Past its end, the input reads as zeros. */
uint64_t input_number(struct input *input, size_t size);
#define INPUT_CHOICE(input, array) (array)[input_number(input, 1) % ARRAY_SIZE(array)]

/* Up to that many bytes. */
struct input input_bytes(struct input *input, size_t size);

/* Up to the next "<>", which is dropped. */
struct input input_piece(struct input *input);

/* All the rest, with a NUL after it. */
struct buffer input_rest(struct input *input);

/* Reads and drops what has come. */
void drain(int fd);

/* For code that dies on bad input: says whether `attempt` came to its end. It may leak. */
bool survives(void (*attempt)(void *context), void *context);

struct fuzzer {
	const char *name;
	void (*run)(struct input *input);
};

#define FUZZERS(each)                                                                           \
	each(devices) each(vhost) each(fuse) each(git) each(frames) each(inspect) each(http)    \
		each(gateway) each(messages) each(ssh) each(terminal) each(policy) each(layers) \
			each(snapshot) each(references) each(api) each(serve)

#define DECLARE_FUZZER(name) void fuzz_##name(struct input *input);
FUZZERS(DECLARE_FUZZER)

/* Ends with one that has no name. */
extern const struct fuzzer fuzzers[];
