/*
 * KVM keeps the interrupt controllers and timers. A kick goes from the guest to a device's thread
 * by ioeventfd, and an interrupt comes back by irqfd, so a vCPU leaves the kernel only for the
 * other virtio registers.
 */
#include "vmm/kvm/kvm.h"

#include <linux/virtio_mmio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "vmm/kvm/arch.h"
#include "vmm/virtio/mmio.h"

#define HUGE_PAGE (2 * MIB)

struct vcpu {
	struct kvm *kvm;
	int fd;
	struct kvm_run *run;
};

struct kvm {
	struct guest_memory memory;
	struct mmio windows[DEVICE_COUNT];
	unsigned vcpu_count;
	struct vcpu vcpus[];
};

const struct jail_call kvm_calls[] = {
	JAIL_ALLOW_IF(ioctl, 1, KVM_RUN),
	JAIL_END,
};

/* Aligned, so that huge pages can back it. */
static uint8_t *map_ram(uint64_t size)
{
	uint8_t *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		die("cannot map the guest's memory: %m; try a smaller --memory");
	start += -(uintptr_t)start % HUGE_PAGE;
	madvise(start, size, MADV_HUGEPAGE);
	madvise(start, size, MADV_DONTDUMP);
	return start;
}

static void add_memory(struct guest_memory *memory, int vm_fd, uint64_t size)
{
	arch_plan_memory(memory, size);
	for (uint32_t slot = 0; slot < memory->count; slot++) {
		struct memory_region *region = &memory->regions[slot];

		region->host = map_ram(region->size);

		struct kvm_userspace_memory_region mapping = {
			.slot = slot,
			.guest_phys_addr = region->address,
			.memory_size = region->size,
			.userspace_addr = (uintptr_t)region->host,
		};

		KVM_CALL(vm_fd, KVM_SET_USER_MEMORY_REGION, &mapping);
	}
}

static void add_device(struct kvm *kvm, int vm_fd, uint32_t index, struct device *device)
{
	struct mmio *window = &kvm->windows[index];

	mmio_init(window, device, &kvm->memory);

	struct kvm_ioeventfd kick = {
		.addr = arch_mmio_base + (uint64_t)index * MMIO_SIZE + VIRTIO_MMIO_QUEUE_NOTIFY,
		.len = sizeof(uint32_t),
		.fd = window->kick_fd,
	};
	struct kvm_irqfd interrupt = {
		.fd = (uint32_t)window->interrupt_fd,
		.gsi = arch_first_line + index,
	};

	KVM_CALL(vm_fd, KVM_IOEVENTFD, &kick);
	KVM_CALL(vm_fd, KVM_IRQFD, &interrupt);
}

struct kvm *kvm_create(int system_fd, const struct machine *machine, int kernel_fd,
		       struct device *const devices[DEVICE_COUNT])
{
	struct kvm *kvm = xalloc(sizeof(*kvm) + machine->cpus * sizeof(struct vcpu));

	if (KVM_CALL(system_fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		die("this host's KVM speaks an unknown version; use --engine emulated");

	/* Stays open for good: closing it would tear down the irqfds. */
	int vm_fd = KVM_CALL(system_fd, KVM_CREATE_VM, 0);
	size_t run_size = (size_t)KVM_CALL(system_fd, KVM_GET_VCPU_MMAP_SIZE, 0);

	add_memory(&kvm->memory, vm_fd, machine->memory);
	arch_create_chips(vm_fd);

	uint64_t entry = arch_load_guest(&kvm->memory, machine, kernel_fd);

	kvm->vcpu_count = machine->cpus;
	for (unsigned i = 0; i < kvm->vcpu_count; i++) {
		int fd = KVM_CALL(vm_fd, KVM_CREATE_VCPU, (unsigned long)i);
		struct kvm_run *run =
			mmap(NULL, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (run == MAP_FAILED)
			die("cannot map a vCPU: %m");
		arch_set_up_vcpu(system_fd, fd, i, kvm->vcpu_count, entry);
		kvm->vcpus[i] = (struct vcpu){ kvm, fd, run };
	}
	for (uint32_t i = 0; i < DEVICE_COUNT; i++)
		add_device(kvm, vm_fd, i, devices[i]);
	close(machine->initramfs_fd);
	close(kernel_fd);
	close(system_fd);
	return kvm;
}

static void handle_mmio(struct kvm *kvm, struct kvm_run *run)
{
	uint64_t offset = run->mmio.phys_addr - arch_mmio_base, index = offset / MMIO_SIZE;
	size_t size = MIN(run->mmio.len, sizeof(run->mmio.data));

	if (index >= DEVICE_COUNT)
		memset(run->mmio.data, 0xff, size);
	else if (run->mmio.is_write)
		mmio_write(&kvm->windows[index], offset % MMIO_SIZE, run->mmio.data, size);
	else
		mmio_read(&kvm->windows[index], offset % MMIO_SIZE, run->mmio.data, size);
}

NORETURN static void *run_vcpu(void *argument)
{
	const struct vcpu *vcpu = argument;
	struct kvm_run *run = vcpu->run;

	for (;;) {
		if (ioctl(vcpu->fd, KVM_RUN, 0) < 0) {
			if (errno != EINTR && errno != EAGAIN)
				die("cannot run a vCPU: %m");
		} else if (run->exit_reason == KVM_EXIT_MMIO) {
			handle_mmio(vcpu->kvm, run);
		} else if (run->exit_reason == KVM_EXIT_SHUTDOWN ||
			   run->exit_reason == KVM_EXIT_SYSTEM_EVENT) {
			_exit(EXIT_SUCCESS);
		} else if (!arch_handle_exit(run)) {
			die("KVM cannot go on with the guest: exit reason %u, detail %u",
			    run->exit_reason, run->internal.suberror);
		}
	}
}

void kvm_run(struct kvm *kvm)
{
	for (unsigned i = 1; i < kvm->vcpu_count; i++) {
		pthread_t thread;

		errno = pthread_create(&thread, NULL, run_vcpu, &kvm->vcpus[i]);
		if (errno)
			die("cannot start a vCPU's thread: %m");
	}
	run_vcpu(&kvm->vcpus[0]);
}
