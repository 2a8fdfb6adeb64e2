/*
 * Finding what the protected files point to, and marking it in the guard's rules.
 *
 * A rule on a name is worth little if the file under it only points elsewhere. So symlinks are
 * followed, instructions searched for imports, and settings for the scripts that they run; each
 * target gets a mark, and is searched in its turn. Packages and git's objects are not searched.
 *
 * The scan remembers each folder and file that it read, and each name that it looked for. An update
 * asks the host about each of those, and reads again what has changed. It runs only when the guest
 * is about to write, so it needs no inotify and no timer, and an idle VM sleeps. Marks are never
 * taken back: a file that is half saved must not unprotect anything.
 */
#pragma once

#include "workspace/guard.h"

/* Searches the writable shares. Dies if they point to too many files. */
void scan_run(struct guard *guard);

/*
 * The same, but in the share that holds `path`, a real path on the host that need not exist, it
 * searches only what is beneath that, and the configuration in the folders above it.
 */
void scan_run_for(struct guard *guard, const char *path);

/*
 * The first, but in a large tree it leaves most ordinary folders to the next update, so that a
 * start takes no longer there. Nothing may be changed before that.
 */
void scan_begin(struct guard *guard);

/* After any of those: takes in what has changed since. */
void scan_update(struct guard *guard);

/* The same, unless a whole scan or update ended less than a second ago. */
void scan_keep_fresh(struct guard *guard);

void scan_free(struct guard *guard);
