/*
 * The process in which the guest's ssh messages are parsed, and its signatures checked. It has no
 * files and no network. For each client it is handed the guest's stream, and a connection to the
 * host's agent.
 */
#pragma once

#include "base/jail/spawn.h"
#include "supervisor/ssh/grant.h"

/* Starts it, or dies. `*link_fd` is for ssh_filter_admit. */
struct child ssh_filter_start(const struct ssh_grant *grant, int *link_fd);

/* Has it serve the guest's stream, which stays the caller's. False if the host's agent is gone. */
bool ssh_filter_admit(const struct ssh_grant *grant, int link_fd, int guest_fd);

void ssh_filter_main(void) NORETURN;
