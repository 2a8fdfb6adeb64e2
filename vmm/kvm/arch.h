/* What the kvm engine needs from an architecture, in the order of its use. Failures are fatal. */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "base/jail/jail.h"
#include "base/log.h"
#include "vmm/kvm/snapshot.h"
#include "vmm/machine.h"
#include "vmm/memory.h"

/* An ioctl that must succeed. A signal, or a stop, can interrupt one such as KVM_CREATE_VM. */
#define KVM_CALL(fd, request, argument) \
	kvm_check((int)TEMP_FAILURE_RETRY(ioctl(fd, request, argument)), #request)

static inline int kvm_check(int result, const char *request)
{
	if (result < 0)
		die("%s failed: %m; if this host's KVM is at fault, use --engine emulated",
		    request);
	return result;
}

/* A VM, as far as it has been built. */
struct board {
	int system_fd; /* until the guest starts */
	int vm_fd;
	int *vcpu_fds;
	unsigned vcpu_count;
	bool host_trusts_tsc;
	struct guest_memory memory;
	struct arch_state *arch;
};

/* Where the devices are: one MMIO_SIZE window and one interrupt line after another. */
extern const uint64_t arch_mmio_base;
extern const uint32_t arch_first_line;

/* Whether the guest can read their registers from memory. See bus.h. */
extern const bool arch_maps_registers;

/* Fills in the addresses and sizes of the regions that make up `size` bytes of RAM. */
void arch_plan_memory(struct guest_memory *memory, uint64_t size);

/* For KVM_CREATE_VM. */
unsigned long arch_vm_type(const struct board *board);

/* Interrupt controllers and timers, before any vCPU exists. */
void arch_create_chips(struct board *board);

/* Once they all exist. By its end, `arch` is set. */
void arch_set_up_vcpus(struct board *board);

/* Puts the kernel and all that it looks for into memory, and points the first vCPU at it. */
void arch_load_guest(const struct board *board, const struct machine *machine, int kernel_fd);

/* The vCPUs and chips, in place of arch_load_guest or while stopped. Saving needs those calls. */
void arch_transfer(const struct board *board, struct snapshot *snapshot);
extern const struct jail_call arch_saving_calls[];

/* Deals with an exit that only this architecture has. False if it is not one of those. */
bool arch_handle_exit(struct kvm_run *run);
