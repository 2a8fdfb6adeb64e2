/* Where an image's apt fetches from. A jailed child reads that out of the image. */
#pragma once

#include "base/alloc.h"

/* Adds each URL in the sources of the SquashFS file `root`. Dies if it cannot be read. */
void apt_sources_read(const char *root, struct strings *urls);

/* Runs in a child made by spawn_child. */
void apt_sources_main(void) NORETURN;
