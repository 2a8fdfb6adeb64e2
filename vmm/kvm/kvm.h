/* The kvm engine. */
#pragma once

#include "base/jail.h"
#include "vmm/machine.h"
#include "vmm/virtio/device.h"

struct kvm;

/* Builds the VM and loads the kernel. Closes the descriptors that it is given. */
struct kvm *kvm_create(int system_fd, const struct machine *machine, int kernel_fd,
		       struct device *const devices[DEVICE_COUNT]);

/* Runs the vCPUs, each on a thread, until the guest resets. It needs only kvm_calls. */
void kvm_run(struct kvm *kvm) NORETURN;

extern const struct jail_call kvm_calls[];
