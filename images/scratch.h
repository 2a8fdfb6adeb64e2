/* The disk that takes everything a guest writes outside the workspace. */
#pragma once

#include <stdint.h>

/* A sparse ext4 image with no name, so it goes with its last descriptor. Dies on failure. */
int scratch_create(const char *workspace, uint64_t size);
