/*
 * A sandbox's supervisor, from both sides. It is this program again, with the disk as its standard
 * input and an order in JSON as its argument:
 *
 *   name, seed   as in struct boot
 *   options      the server's own
 *   image        a template, if there is one
 *   narrowing    the lists "allow", if the network is to end there, and "deny"
 *   audit        the descriptor for --audit -
 *   folder       that relative paths in the options start from
 *   resumes      the ID of its image, if the disk has been used
 */
#pragma once

#include "base/json.h"
#include "supervisor/boot.h"

/* `hutch serve` with this becomes that supervisor. It is not for users. */
#define SANDBOX_FLAG "--as-sandbox"

struct sandbox_vm {
	int process_fd; /* or -1 */
	char *image_id;
};

/*
 * Waits until it runs, or until `cancel_fd` is readable. Returns NULL, or why it does not, to be
 * freed. It is killed if this thread ends. Call sandbox_vm_end either way.
 */
char *sandbox_vm_start(struct sandbox_vm *vm, const json_t *order, int disk_fd, int cancel_fd);
void sandbox_vm_end(struct sandbox_vm *vm);

/* The policy that every sandbox starts from. Dies on a mistake. */
void sandbox_configure(struct boot *boot, const struct strings *options);

/* Returns NULL, or a message to be freed. */
char *sandbox_narrow(struct policy *policy, const json_t *narrowing);

int sandbox_main(const char *order);
