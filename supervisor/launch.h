/* Starting the processes that make up one VM, and joining them with sockets. */
#pragma once

#include "images/store.h"
#include "policy/policy.h"
#include "protocol/children.h"
#include "protocol/guest.h"
#include "supervisor/snapshot.h"

/* The supervisor's ends of it all. */
struct launch {
	struct child children[CHILD_LASTING_COUNT]; /* with a pid of 0 if there is none */
	int streams[GUEST_PORT_COUNT];
	int link_fd; /* to the vm process, for more streams */
	int console_fd;
	bool has_kvm;
	int gateway_fd; /* the gateway's end of its link to the stack, until there is one */
	struct snapshot_file snapshot;
};

struct launch_media {
	const struct image *image;
	int disk_fd; /* or -1 for a new scratch disk */
	enum guest_disk disk;
};

/* Chooses the engine and starts the VM booting. Dies on failure, and the children with it. */
void launch_vm(struct launch *launch, const struct policy *policy, const struct sharing *sharing,
	       const struct buffer *authorities, const struct launch_media *media);

/* Dies as that would for the engine or the proxy, and opens and starts nothing. */
void launch_check(const struct policy *policy);

/* For a VM that began without one. Returns NULL, or a message to be freed. */
char *launch_gateway(struct launch *launch, const struct policy *policy,
		     const struct buffer *authorities, struct child *child);
