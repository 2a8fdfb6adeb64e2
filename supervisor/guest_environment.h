/* The variables that every task starts with. */
#pragma once

#include "base/channel.h"
#include "supervisor/boot.h"

void guest_environment_describe(struct channel *config, const struct boot *boot);
