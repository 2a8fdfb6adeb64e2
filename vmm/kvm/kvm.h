/* The kvm engine. */
#pragma once

#include "base/jail/jail.h"
#include "vmm/kvm/arch.h"
#include "vmm/machine.h"
#include "vmm/virtio/device.h"

struct kvm;

/* Builds the VM, and loads the kernel or restores the snapshot. Closes the descriptors of those. */
struct kvm *kvm_create(const struct vm_settings *settings, int kernel_fd,
		       struct device *const devices[DEVICE_COUNT]);

/* Runs each vCPU on a thread. The process exits when the guest resets. It needs only kvm_calls. */
void kvm_start(struct kvm *kvm);

/*
 * Stops the guest, writes and closes the snapshot, and lets it go on. No device may yet have more
 * state than its queues. It needs kvm_saving_calls, arch_saving_calls and the file server's.
 */
void kvm_save(struct kvm *kvm, const struct vm_settings *settings, int page_map_fd);

extern const struct jail_call kvm_calls[], kvm_saving_calls[];
