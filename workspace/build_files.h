/* Which writable files deserve a look before anything is run on the host. */
#pragma once

#include "base/util.h"

#define REBASE_STEPS_NAME "git-rebase-todo"

/* Whether a build tool, a package manager or a CI service takes commands from this path. */
bool review_is_build_file(const char *path);

/* Whether Python, or a shell that enters its environment, runs it first. These are build files too.
 */
bool review_is_startup_file(const char *path);
