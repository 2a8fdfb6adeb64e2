/*
 * What is stored of the long-lived VMs. Each has a folder:
 *
 *   vm.json   its options. The VM exists if this does.
 *   setup     its set-up script, if it has one
 *   lock      held as long as it runs, or its state is being made
 *   supervisor  see presence.h
 *   state/    all that a reset destroys: the disk, the image beneath it, and state.json
 *
 * A state comes and goes by a rename, so a crash leaves the old one, the new one or none, and none
 * is made anew at the next start. A command that starts, resets or removes a VM first locks its
 * folder, so that only one does so at a time. supervisor/vm_store.h has what changes a state.
 */
#pragma once

#include <time.h>

#include "base/alloc.h"
#include "base/json.h"

/* `hutch start` with this and a name becomes that VM's supervisor. It is not for users. */
#define VM_SUPERVISOR_FLAG "--as-supervisor"

enum {
	VM_FORMAT_VERSION = 1,
	VM_NAME_LIMIT = 48,
};

bool vms_is_name(const char *name);
/* The same: NULL, or why not, to be freed. */
char *vms_check_name(const char *name);
bool vms_exists(const char *name);
void vms_list(struct strings *names);

/* The caller frees it. `file` may be empty. */
char *vms_path(const char *name, const char *file);

/* These return NULL, or a message to be freed. `*content` is NULL if there is no such file. */
char *vms_read(const char *name, const char *file, json_t **content);
/* Waits for the folder's lock. */
char *vms_lock(const char *name, int *lock);

/* Whether the file "lock" is held. */
bool vms_is_held(const char *name);

/* When that state is due to be reset, or 0 for never. */
time_t vms_find_reset(const json_t *state);
