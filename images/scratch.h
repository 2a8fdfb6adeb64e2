/* The disk that takes everything a guest writes outside the workspace. */
#pragma once

#include "base/alloc.h"

/* A file with no name, so it goes with its last descriptor; or -1, with errno. */
int scratch_open(void);
/* These make that, or its failure, a sparse disk, and then an ext4 image. They die on failure. */
void scratch_clear(int fd, uint64_t size);
void scratch_format(const struct strings *writable, int fd);

/* One with a name and a journal, which survives a crash. Dies on failure. */
void scratch_create_lasting(const struct strings *writable, const char *path, uint64_t size);

/* Waits until the last VM that had it has gone. The lock goes with the descriptor. */
int scratch_open_lasting(const char *path);

/* False if the file system of this folder has no sparse files, so that those would die. */
bool scratch_suits(const char *folder);
