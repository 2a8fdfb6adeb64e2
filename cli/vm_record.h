/* What is kept of a long-lived VM's options. These die on failure. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/* For vm.json, from the policy's flags. */
json_t *vm_record_make(const struct policy *policy);

/* Copies the policy's set-up script into the VM's folder, or removes the one there. */
void vm_record_keep_script(const char *name, const struct policy *policy);
