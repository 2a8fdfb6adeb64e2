/* Making the guest's programs trust the host's authorities, and the gateway's. */
#pragma once

#include "base/channel.h"
#include "supervisor/boot.h"

struct guest_trust {
	struct buffer authorities; /* that the host trusts, as PEM */
	struct strings keystores;  /* where the guest's Java may look for them */
};

void guest_trust_describe(struct guest_trust *trust, const struct boot *boot);

/* Queues the files and variables. `authority` is the gateway's certificate, or NULL. */
void guest_trust_send(const struct guest_trust *trust, const char *authority,
		      struct channel *guest);
