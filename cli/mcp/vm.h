/* The VM that an MCP server's tools act in: one of its own, or one that the user named. */
#pragma once

#include "base/json.h"
#include "cli/mcp/output.h"
#include "supervisor/boot.h"

struct mcp_vm {
	const char *name;

	/* Of a VM of its own. */
	bool own;
	pid_t pid;	 /* its supervisor, or 0 once that has ended */
	int messages_fd; /* the supervisor's standard error, or -1 */
	struct output messages;
	bool failed;
};

/* Dies if there is no such VM. A long-lived one is not started until it is needed. */
void mcp_vm_find(struct mcp_vm *vm, const char *name);

/* Does not wait for the boot. The VM cannot outlive this process. */
void mcp_vm_boot(struct mcp_vm *vm, struct boot *boot);

/* Passes on what the supervisor has said, keeps it too, and notes its end. Never waits for more. */
void mcp_vm_turn(struct mcp_vm *vm);

/* Has a VM of its own stop, and waits for that. */
void mcp_vm_end(struct mcp_vm *vm);

static inline bool mcp_vm_has_ended(const struct mcp_vm *vm)
{
	return vm->own && !vm->pid;
}

/*
 * For a call's process: waits until the VM runs, and returns its status. If it never will, exits
 * with EXIT_HUTCH.
 */
json_t *mcp_vm_reach(const struct mcp_vm *vm);

/*
 * For one that may have lost its task: if a VM of the server's own is dying, exits likewise once
 * the supervisor has said why.
 */
void mcp_vm_confirm(const struct mcp_vm *vm);
