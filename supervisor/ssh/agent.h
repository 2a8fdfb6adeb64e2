/*
 * Stands between the guest and the host's ssh-agent. The guest can list the named keys, and have
 * one sign a login to a named host. It can do nothing else.
 *
 * A login is signed over the session's identifier. OpenSSH's client first sends "session-bind", in
 * which the server's own key has signed that identifier. The guest cannot forge that, and a login
 * that is signed for one session is of no use in another.
 */
#pragma once

#include "supervisor/ssh/grant.h"

/* Serves one client until it hangs up, and blocks. The descriptors stay the caller's. */
void ssh_agent_serve(const struct ssh_grant *grant, int guest_fd, int agent_fd, int report_fd);
