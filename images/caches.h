/* A disk for each project that keeps its package caches, until it is too old. */
#pragma once

#include "base/alloc.h"

/* The disk, locked; or -1 if another task has it. A lifetime of 0 has no end. Dies on failure. */
int caches_open(const char *workspace, const struct strings *writable, uint64_t size,
		uint64_t lifetime_ms);

/*
 * Removes, unless `dry`, those not in use that have expired, or `all` of them. Passes each to
 * `removed`.
 */
void caches_prune(bool all, bool dry,
		  void (*removed)(const char *workspace, uint64_t size, void *context),
		  void *context);
