/* The note that tells an agent of its sandbox. It names no hidden path, and no secret's value. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

/* Queues it, if the preset has a place for it: before the task starts, and after an update. */
void agent_note_put(const struct policy *policy, struct channel *guest);
