/* Changing the rules and the published ports of a VM that runs. */
#pragma once

#include "supervisor/supervisor.h"

/* Says whether it was done. `*text`, if set, is for the user and is to be freed. */
bool update_vm(struct supervisor *supervisor, const struct control_request *request, char **text);
