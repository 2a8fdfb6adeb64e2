/* Changing the rules and the published ports of a VM that runs. */
#pragma once

#include "supervisor/supervisor.h"

/*
 * Checks the whole request, and then carries it out, with notices to the client. Returns NULL, or
 * why not, to be freed. Only a port that turns out to be taken leaves it half done.
 */
char *update_vm(struct supervisor *supervisor, const struct control_request *request,
		int client_fd);

/* Serves CONTROL_POLICY: the policy with all the changes so far. Returns as above. */
char *update_send_policy(const struct supervisor *supervisor, int client_fd);
