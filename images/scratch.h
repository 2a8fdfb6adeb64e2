/* The disk that takes everything a guest writes outside the workspace. */
#pragma once

#include "base/alloc.h"

/* A sparse ext4 image with no name, so it goes with its last descriptor. Dies on failure. */
int scratch_create(const struct strings *writable, uint64_t size);
/* The same, with no file system yet. */
int scratch_create_empty(uint64_t size);

/* One with a name and a journal, which survives a crash. Dies on failure. */
void scratch_create_lasting(const struct strings *writable, const char *path, uint64_t size);

/* Waits until the last VM that had it has gone. The lock goes with the descriptor. */
int scratch_open_lasting(const char *path);

/* False if the file system of this folder has no sparse files, so that those would die. */
bool scratch_suits(const char *folder);
