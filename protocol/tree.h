/*
 * A file or folder as a stream of messages, for 'hutch cp'. Both ends use this. Neither follows a
 * symlink beneath its starting point, and the receiver trusts nothing.
 */
#pragma once

#include "base/util.h"

/* Says what goes wrong, and then returns false. */
bool tree_send(int fd, const char *path);

/*
 * Stores what comes at `path`, whatever the sender calls it. Leaves out each path for which
 * `admits`, if given, is false, and fails at the end then.
 */
bool tree_receive(int fd, const char *path, bool (*admits)(const char *path));

/*
 * Where a copy of `source` goes, as with cp: at `target`, or in it if that is a folder. To be
 * freed.
 */
char *tree_find_target(const char *source, const char *target);
