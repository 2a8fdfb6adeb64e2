/*
 * The large libraries are loaded only by the processes that use them. Loading them all makes a
 * process several times slower to start, and a run starts four.
 *
 * scripts/imports gives each of their functions a stub, which jumps through a slot. A program that
 * is linked without the stubs, as the tests are, has the libraries from the start.
 */
#pragma once

#include "base/architecture.h"
#include "base/util.h"

enum library {
	LIBRARY_ARCHIVE,
	LIBRARY_CRYPTO,
	LIBRARY_EVENT,
	LIBRARY_NGHTTP2,
	LIBRARY_SLIRP,
	LIBRARY_SQUASHFS,
	LIBRARY_SSL,
};

/* Call it before any of that library's functions, and before entering a jail. Dies on failure. */
void library_load(enum library library);

/* The rest is for scripts/imports. */

enum {
	LIBRARY_PAGE = 64 * KIB /* the largest that a host may have */
};

/* Alone in their pages, which become read-only. */
struct __attribute__((aligned(LIBRARY_PAGE))) library_slots {
	void *functions[LIBRARY_PAGE / sizeof(void *)];
};

struct library_imports {
	const char *file; /* NULL if it is linked in */
	struct library_slots *slots;
	const char *const *names; /* in the order of the slots, and then NULL */
};

extern const struct library_imports library_imports[] __attribute__((weak));

#define LIBRARY_STUB(name, slots, index)                                                           \
	__asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n.type " #name \
		", %function\n" #name                                                              \
		":\n" ARCH_JUMP_THROUGH(#slots "+8*" #index) "\n.popsection")
