/*
 * Making an image's two files from what was pulled or imported. That is untrusted, so call it in a
 * jail.
 */
#pragma once

#include "base/alloc.h"

#define UNPACK_PULLED_NAME "pulled" /* the folder that skopeo's "dir:" wrote */
#define UNPACK_TAG_NAME "tag"	    /* gets the name that an archive gives its image, if any */

/*
 * Works in the current folder. `archive_fd` is from docker save, an OCI archive, hutch's own export
 * or a tar of a root; or -1 for a pull. Dies with the cause.
 */
void unpack_image(int archive_fd, uint64_t size_limit);

/* The same for a tar of an overlay's upper folder. It makes only the root.sqfs. */
void unpack_layer(int archive_fd, uint64_t size_limit);

/* Writes the archive that unpack_image takes back as it is. */
void unpack_export(const char *folder, const struct strings *files, int output_fd);
