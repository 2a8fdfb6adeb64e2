/* Where images come from. These die on failure; those that make one return its ID, to be freed. */
#pragma once

#include "supervisor/boot.h"

#define IMAGE_SIZE_LIMIT (64 * GIB) /* unpacked, unless the user says otherwise */

/* Whether the task gets hutch's own, whose programs are known. */
bool image_is_default(const struct policy *policy);

/*
 * The policy's image. One that is not in the store is pulled, and @apt then follows it. In a dry
 * run the default stands in.
 */
void image_open(struct policy *policy, struct image *image);

char *image_pull(const struct strings *writable, const char *reference, uint64_t size_limit,
		 bool quiet);

/* Without a name it takes the archive's own, or else `fallback`, and sets `*name`. */
char *image_import(int archive_fd, const char *title, char **name, const char *fallback,
		   uint64_t size_limit);

enum image_output {
	IMAGE_WHOLE, /* an archive to import */
	IMAGE_LAYER, /* on the boot's own image, from GUEST_LAYER_COMMAND */
};

/* Runs the boot, and keeps what it prints. */
char *image_make(struct boot *boot, const char *name, enum image_output output);

/* The same, and opens the result, or in a dry run the default image. */
void image_make_and_open(struct boot *boot, const char *name, enum image_output output,
			 struct image *image);

/*
 * Puts in the place of the boot's image one in which the script has run, and makes that first if
 * need be.
 */
void image_apply_script(struct boot *boot, const char *title, const char *script, bool as_root);

/* Runs in a child made by spawn_child. */
void unpacker_main(void) NORETURN;
