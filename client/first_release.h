/* A supervisor of hutch 0.1.0 keeps no protocol/presence.h, but has a lock on its audit log. */
#pragma once

#include "base/json.h"

/* As presence_read, for a long-lived VM that such a supervisor runs. */
json_t *first_release_find(const char *name);
