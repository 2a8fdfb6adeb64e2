#include "vmm/kvm/bus.h"

#include <linux/virtio_mmio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

static void pulse(const struct line *line)
{
	const struct bus_line *own = container_of(line, struct bus_line, line);

	KVM_CALL(own->vm_fd, KVM_IRQ_LINE, &((struct kvm_irq_level){ { own->number }, 1 }));
	KVM_CALL(own->vm_fd, KVM_IRQ_LINE, &((struct kvm_irq_level){ { own->number }, 0 }));
}

void bus_map(struct bus *bus, int vm_fd, const struct guest_memory *memory,
	     struct device *const devices[DEVICE_COUNT])
{
	size_t size = (size_t)MMIO_SIZE * DEVICE_COUNT;
	uint32_t(*mirrors)[MMIO_SIZE / sizeof(uint32_t)] =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region mapping = {
		.slot = (uint32_t)memory->count,
		.flags = KVM_MEM_READONLY,
		.guest_phys_addr = arch_mmio_base,
		.memory_size = size,
		.userspace_addr = (uintptr_t)mirrors,
	};

	if (mirrors == MAP_FAILED)
		die("cannot map the devices' registers: %m");
	if (arch_maps_registers)
		KVM_CALL(vm_fd, KVM_SET_USER_MEMORY_REGION, &mapping);
	for (uint32_t i = 0; i < DEVICE_COUNT; i++) {
		bus->lines[i] = (struct bus_line){ { pulse }, vm_fd, arch_first_line + i };
		mmio_init(&bus->windows[i], devices[i], memory, mirrors[i], &bus->lines[i].line);
	}
}

static void catch_writes(int vm_fd, uint64_t address, int event_fd)
{
	struct kvm_ioeventfd event = { .addr = address, .len = sizeof(uint32_t), .fd = event_fd };

	KVM_CALL(vm_fd, KVM_IOEVENTFD, &event);
}

void bus_connect(struct bus *bus, int vm_fd)
{
	AUTO_CLOSE int unread = eventfd(0, EFD_CLOEXEC);

	for (uint32_t i = 0; i < DEVICE_COUNT; i++) {
		uint64_t base = arch_mmio_base + (uint64_t)i * MMIO_SIZE;

		if (!bus->windows[i].device->type->run_briefly)
			catch_writes(vm_fd, base + VIRTIO_MMIO_QUEUE_NOTIFY,
				     bus->windows[i].kick_fd);
		catch_writes(vm_fd, base + VIRTIO_MMIO_INTERRUPT_ACK, unread);
	}
}

void bus_handle_exit(struct bus *bus, struct kvm_run *run)
{
	uint64_t offset = run->mmio.phys_addr - arch_mmio_base, index = offset / MMIO_SIZE;
	size_t size = MIN(run->mmio.len, sizeof(run->mmio.data));

	if (index >= DEVICE_COUNT)
		memset(run->mmio.data, 0xff, size);
	else if (run->mmio.is_write)
		mmio_write(&bus->windows[index], offset % MMIO_SIZE, run->mmio.data, size);
	else
		mmio_read(&bus->windows[index], offset % MMIO_SIZE, run->mmio.data, size);
}

void bus_transfer(struct bus *bus, struct snapshot *snapshot)
{
	struct mmio_state state;

	FOR_EACH(window, bus->windows) {
		mmio_save(window, &state);
		SNAPSHOT_TRANSFER(snapshot, state);
		if (!snapshot->saving)
			mmio_restore(window, &state);
	}
}
