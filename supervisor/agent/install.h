/* An agent's image. It holds only the agent, so one serves every guest. These die on failure. */
#pragma once

#include "supervisor/boot.h"

/*
 * Installs the policy's agent in a VM that has no workspace and no secret, and names the result
 * after its version. Returns the image's ID, to be freed.
 */
char *agent_install(const struct policy *policy);

/* If the boot has an agent: checks that it can log in, and opens its image, made on first use. */
void agent_open(struct boot *boot);

/* Says now and then how far the builder is, until that process ends. It does not reap it. */
void agent_show_progress(const struct agent *agent, pid_t builder, int archive_fd);
