/*
 * The root of an installation: the folder that a program needs, and that holds nothing else. It is
 * told by what is in it. A prefix that many things share, such as /usr or ~/.local, is never one.
 */
#pragma once

#include "base/alloc.h"

struct layout {
	const char *marker; /* a path in the root, whose last name may have wildcards */
	/* A path in the root that some installations link to a folder elsewhere, or NULL. */
	const char *outlier;
	const char *variable; /* that is to name the root, or NULL */
	const char *setting; /* a whole variable, so that the tool installs into the guest's home */
	bool is_private;     /* its other programs are not for the user's PATH */
};

struct root {
	char *folder;  /* real; NULL if the program has none */
	char *program; /* in there, or else its real path */
	const struct layout *layout;
};

/* Follows symlinks, one at a time, until the program is in a root. */
struct root root_of_program(const char *program);
void root_free(struct root *root);

#define AUTO_ROOT CLEANUP(root_free) struct root

/* NULL if that real folder is no root. */
const struct layout *root_find_layout(const char *folder);

/* The real folder that the layout's outlier lies in, if that must be lent too. To be freed. */
char *root_find_outlier(const char *folder, const struct layout *layout);

/* Adds the paths of up to `limit` programs in the folder's bin, or else in the folder. */
void root_list_programs(const char *folder, size_t limit, struct strings *programs);

/* NULL if that real folder may be lent whole, and otherwise why not. */
const char *root_why_too_wide(const char *folder);
