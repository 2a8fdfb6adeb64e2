/*
 * The kinds of jailed child. Each is one row in supervisor/child_roles.c, which stands above all
 * their code. Any layer may start one.
 */
#pragma once

#include "base/jail/spawn.h"
#include "protocol/report.h"

enum child_kind {
	/* These last as long as their VM, and are ended in this order. */
	CHILD_QEMU,
	CHILD_STACK,
	CHILD_SSH,
	CHILD_VM,
	CHILD_GATEWAY,
	CHILD_REVIEW,
	CHILD_LASTING_COUNT,

	/* These do one job, and whoever starts one waits for it. */
	CHILD_POINTER = CHILD_LASTING_COUNT,
	CHILD_SPLITTER,
	CHILD_PROJECT,
	CHILD_PROBE,
	CHILD_WRITER,
	CHILD_READER,
	CHILD_UNDO,
	CHILD_FILL,
	CHILD_WORK,
	CHILD_APPLY,
	CHILD_DIFF,
	CHILD_SUMMARY,
	CHILD_TOOL,
	CHILD_CHECKOUT,
	CHILD_UNPACKER,
	CHILD_SOURCES,
	CHILD_TRIAL,
	CHILD_KIND_COUNT,
};

enum child_ending {
	CHILD_IS_KILLED,
	CHILD_IS_AWAITED, /* it exits by itself when its work is done, or the child that feeds it */
	/* Under KVM it is asked to stop, and closes its socket. Its slow exit is not waited for. */
	CHILD_HANGS_UP,
};

struct child_role {
	const char *name; /* it is executed under this name, which selects `main` */
	void (*main)(void);
	uint32_t libraries; /* bit N: library N is loaded before `main` */
	bool host_network;
	uint64_t reports; /* bit N: it may send reports of kind N; others are dropped */
	enum child_ending ending;
	int patience_ms; /* once it is to end, until it is killed after all */
};

_Static_assert(REPORT_KIND_COUNT <= 64, "a set of reports is a mask of 64 bits");

extern const struct child_role child_roles[CHILD_KIND_COUNT];

/* What spawn_child needs, but for the descriptors. `data`, the settings, must last until then. */
static inline struct spawn child_prepare(enum child_kind kind, const void *data, size_t size)
{
	return (struct spawn){ .name = child_roles[kind].name,
			       .host_network = child_roles[kind].host_network,
			       .settings = data,
			       .settings_size = size };
}

/* If this process was executed under a child's name, runs that child and does not return. */
void child_enter_role(const char *name);
