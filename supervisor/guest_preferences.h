/*
 * The user's preferences for the guest, with the files behind them that its image may lack. None
 * is read from a path that passes through `writable`, and each must be what it claims to be.
 */
#pragma once

#include "base/channel.h"

/* For one task. `preferences` are from preferences_collect. */
void guest_preferences_describe(struct channel *config, const struct strings *preferences,
				const struct strings *writable);

/* For the VM: the host's /etc/localtime. */
void guest_preferences_describe_system(struct channel *config, const struct strings *writable);
