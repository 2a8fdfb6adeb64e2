/* What a task takes over from the shell that starts it: its time zone, locale and umask. */
#pragma once

#include "base/alloc.h"

#define PREFERENCE_UMASK "umask"

/* Adds NAME=VALUE for each of those, and for what leads to the zone's and the terminal's files. */
void preferences_collect(struct strings *preferences);

/* NULL if the list lacks it. */
const char *preferences_find(const struct strings *preferences, const char *name);

/* LANG, LC_ALL and the categories, and then NULL. */
extern const char *const locale_variables[];
