/*
 * A child's jail, built in stages inside the namespaces that spawn_child made:
 *
 *   jail_begin    an empty root
 *   jail_bind     the few host paths that the child needs
 *   jail_enter    the host's file tree is gone
 *   jail_lock     no capabilities, no new privileges, Landlock, a seccomp allowlist
 *
 * A child opens what it needs after jail_enter, where it can: a descriptor opened outside would
 * still reach the host's mounts. It reads no guest byte before jail_lock. Every failure is fatal.
 */
#pragma once

#include <seccomp.h>

#include "base/util.h"

enum jail_access {
	JAIL_READ,
	JAIL_EXECUTE, /* and read */
	JAIL_WRITE,   /* and read */
	JAIL_DEVICE,  /* to open for reading and writing */
};

struct jail {
	int landlock; /* the ruleset, or -1 if the kernel has none that will do */
};

/* A system call that is allowed; if `mask` is set, only where (argument & mask) == value. */
struct jail_call {
	int number;
	unsigned argument;
	uint64_t mask;
	uint64_t value;
};

#define JAIL_ALLOW(name)                 \
	{                                \
		.number = SCMP_SYS(name) \
	}
#define JAIL_ALLOW_IF(name, index, wanted)                \
	{                                                 \
		SCMP_SYS(name), index, UINT32_MAX, wanted \
	}
#define JAIL_END                          \
	{                                 \
		.number = __NR_SCMP_ERROR \
	}

/* The calls that starting a thread takes. */
extern const struct jail_call jail_thread_calls[];

struct jail_privileges {
	/* Lists that end with JAIL_END, in a list that ends with NULL. Any other call is ENOSYS. */
	const struct jail_call *const *calls;
	const struct jail_call *const *for_now; /* more of them, until jail_revoke; or NULL */
	uint32_t capabilities; /* bit N keeps capability N, within the user namespace */
	uid_t uid;	       /* to become, within the user namespace */
	gid_t gid;
	unsigned descriptors; /* that its threads may come to have, or 0 */
	uint64_t memory;      /* that it may allocate, or 0 for any amount */
};

/* Whether the kernel has a Landlock that will do. A jail goes without it otherwise. */
bool jail_has_landlock(void);

/* Leaves the working directory at the new root, which can be written until jail_enter. */
void jail_begin(struct jail *jail);

/* Shows the host's file or folder `source` at `target`, a path relative to the new root. */
void jail_bind(struct jail *jail, const char *source, const char *target, enum jail_access kind);

/* An empty folder in memory, which takes up to `size` bytes and goes with the jail. */
void jail_add_scratch(struct jail *jail, const char *target, uint64_t size);

/* Shows the system's libraries, at their own paths. */
void jail_bind_libraries(struct jail *jail);

void jail_enter(struct jail *jail);

/* Call it before starting threads. */
void jail_lock(struct jail *jail, const struct jail_privileges *privileges);

/* Takes the calls that were `for_now` away from every thread. */
void jail_revoke(const struct jail_call *const *lists);
