/* The settings of the guest's npm, and of the other clients of its registries. */
#pragma once

#include "base/channel.h"
#include "images/registries.h"

void guest_npm_describe(struct channel *config, const struct policy *policy,
			const struct npm_settings *npm);
