/* What to do about a guest that did not come up. */
#pragma once

#include "supervisor/boot.h"
#include "supervisor/children.h"

/* Says nothing, and returns false, if it cannot tell the cause. */
bool boot_advise(const struct boot *boot, const struct children *children);
