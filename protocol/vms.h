/*
 * What is stored of the long-lived VMs. Each has a folder:
 *
 *   vm.json   its options. The VM exists if this does.
 *   setup     its set-up script, if it has one
 *   lock      held as long as it runs, or its state is being made
 *   state/    all that a reset destroys: the disk, the image beneath it, and state.json
 *
 * A state comes and goes by a rename, so a crash leaves the old one, the new one or none, and none
 * is made anew at the next start. Commands take turns by a lock on the folder. These die on
 * failure.
 */
#pragma once

#include <time.h>

#include "base/alloc.h"
#include "base/json.h"

enum {
	VM_FORMAT_VERSION = 1
};

bool vms_is_name(const char *name);
bool vms_exists(const char *name);
void vms_list(struct strings *names);

/* The caller frees it. `file` may be empty. */
char *vms_path(const char *name, const char *file);

/* NULL if there is no such file. */
json_t *vms_read(const char *name, const char *file);
void vms_write(const char *name, const char *file, json_t *content);

/*
 * The folder's lock, which it waits for. It makes the folder if `making`, and otherwise needs the
 * VM.
 */
int vms_take_turn(const char *name, bool making);

/* The other lock, which it waits for. */
int vms_hold(const char *name);
bool vms_is_held(const char *name);

/* When that state is due to be reset, or 0 for never. */
time_t vms_find_reset(const json_t *state);

/* With vms_hold. */
void vms_destroy_state(const char *name);

/* The name of a VM whose disk lies over that image, or NULL. The caller frees it. */
char *vms_find_user(const char *image_id);

/* Removes what a create or rm that did not finish has left, unless `dry`, and returns its size. */
uint64_t vms_sweep(bool dry);
