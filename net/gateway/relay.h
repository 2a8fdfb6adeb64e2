/* A connection whose bytes pass unchanged, from the guest's first to the server's last. */
#pragma once

#include "net/gateway/connection.h"

/* Ends the connection when both sides are done. */
void relay_start(struct connection *connection);
