/* Whether a guest is cloned from a snapshot or saved as one, and what becomes of that file. */
#pragma once

#include "base/jail/spawn.h"
#include "policy/policy.h"
#include "vmm/machine.h"

struct snapshot_file {
	char *path; /* of the snapshot that is in use or being made, or NULL */
	int new_fd; /* or -1 */
	bool is_restored;
	bool lacks_working_set; /* and this clone is to show it */
	bool has_failed;	/* in this run, and that has not been counted yet */
};

/* Has the vm process restore a snapshot if there is one, and otherwise make one if it can. */
void snapshot_choose(struct snapshot_file *snapshot, const struct policy *policy,
		     uint64_t disk_size, struct spawn *vm, struct vm_settings *settings);

/* While the guest pauses before its task, so that the task has no part in it. */
void snapshot_note_working_set(struct snapshot_file *snapshot, pid_t vm);

/* Waits for a restored guest to call. It takes neither the guest's word nor a signal. */
bool snapshot_has_failed(int control_fd, uint64_t timeout_ms);

/* Removes the snapshot that failed, says so, and frees its path. */
void snapshot_discard(struct snapshot_file *snapshot, bool quiet);

/* When the guest first calls, and before it is told anything: names a snapshot that was made. */
void snapshot_keep(struct snapshot_file *snapshot);
