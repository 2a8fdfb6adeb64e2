/* What guest-init is told before it starts the task. */
#pragma once

#include "base/channel.h"
#include "supervisor/boot.h"
#include "supervisor/guest_trust.h"

struct guest_config {
	struct channel messages; /* that has no socket */
	struct channel
		last; /* the same, for the user's own variables, which win, and the command */
	struct guest_trust trust;
	struct guest_start start;
};

/* The task's user is the host's, or 1000 in place of root. */
struct guest_start guest_config_user(void);

void guest_config_put_variable(struct channel *config, const char *name, const char *value);

/* Queues two strings with a NUL between them. */
void guest_config_put_pair(struct channel *config, enum guest_message type, const char *first,
			   const char *second);

/*
 * The secret of `rule`, if it goes in the usual header, so that git and npm can send its
 * placeholder; else NULL. The caller frees `place`, the rule's host and path.
 */
const struct secret *guest_config_find_login(const struct policy *policy, const struct rule *rule,
					     char **place);

/* Queues the files, environment and command, and fills in the hooks path of `sharing`. */
void guest_config_describe(struct guest_config *config, const struct boot *boot,
			   struct sharing *sharing);

/*
 * Queues all of it but GUEST_START for the guest. `authority` is the gateway's certificate, or
 * NULL.
 */
void guest_config_send(const struct guest_config *config, const char *authority,
		       struct channel *guest);

/* The user and the folder, where the policy or else `image_start`, which may be NULL, has them. */
void guest_config_put_start(struct channel *config, const struct policy *policy,
			    const json_t *image_start);
