/* Making and destroying what protocol/vms.h describes. These die on failure. */
#pragma once

#include "protocol/vms.h"

/* NULL if there is no such file. */
json_t *vm_store_read(const char *name, const char *file);
void vm_store_write(const char *name, const char *file, json_t *content);

/* Makes the folder for a new VM, and returns its lock. */
int vm_store_begin(const char *name);

/* Waits for the file "lock", and returns it. */
int vm_store_hold(const char *name);

/* With vm_store_hold. */
void vm_store_destroy_state(const char *name);

/* The name of a VM whose disk lies over that image, or NULL. The caller frees it. */
char *vm_store_find_user(const char *image_id);

/* Removes what a create or rm that did not finish has left, unless `dry`, and returns its size. */
uint64_t vm_store_sweep(bool dry);
