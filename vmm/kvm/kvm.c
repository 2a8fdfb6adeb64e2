/* The VM, its memory and its vCPUs. KVM keeps the interrupt controllers and timers. */
#include "vmm/kvm/kvm.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "vmm/kvm/bus.h"
#include "vmm/kvm/prefetch.h"

#define HUGE_PAGE (2 * MIB)

struct vcpu {
	struct kvm *kvm;
	int fd;
	struct kvm_run *run;
	pthread_t thread;
};

struct kvm {
	struct board board;
	pthread_barrier_t pause; /* of the vCPUs and kvm_save, at its start and again at its end */
	struct bus bus;
	struct vcpu vcpus[];
};

const struct jail_call kvm_calls[] = {
	JAIL_ALLOW_IF(ioctl, 1, KVM_RUN),
	JAIL_ALLOW_IF(ioctl, 1, KVM_IRQ_LINE),
	JAIL_END,
};

const struct jail_call kvm_saving_calls[] = {
	JAIL_ALLOW(tgkill), /* to stop the vCPUs; there is no other process in this namespace */
	JAIL_ALLOW(sendfile),
	JAIL_END,
};

/*
 * Aligned, so that huge pages can back it. Where the host's pages are above 4 KiB, a huge one is 32
 * or 512 MiB: a single touch would take that much, and what the balloon frees would be filled in
 * again.
 */
static uint8_t *map_ram(uint64_t size)
{
	uint8_t *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		die("cannot map the guest's memory: %m; try a smaller --memory");
	start += -(uintptr_t)start % HUGE_PAGE;
	madvise(start, size, getpagesize() == 4 * KIB ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	madvise(start, size, MADV_DONTDUMP);
	return start;
}

static void add_memory(struct guest_memory *memory, int vm_fd)
{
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

static void add_vcpus(struct kvm *kvm)
{
	struct board *board = &kvm->board;
	size_t run_size = (size_t)KVM_CALL(board->system_fd, KVM_GET_VCPU_MMAP_SIZE, 0);

	board->vcpu_fds = xalloc(board->vcpu_count * sizeof(*board->vcpu_fds));
	for (unsigned i = 0; i < board->vcpu_count; i++) {
		int fd = KVM_CALL(board->vm_fd, KVM_CREATE_VCPU, (unsigned long)i);
		struct kvm_run *run =
			mmap(NULL, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (run == MAP_FAILED)
			die("cannot map a vCPU: %m");
		board->vcpu_fds[i] = fd;
		kvm->vcpus[i] = (struct vcpu){ kvm, fd, run };
	}
	arch_set_up_vcpus(board);
}

static void transfer_registers(struct kvm *kvm, struct snapshot *snapshot)
{
	arch_transfer(&kvm->board, snapshot);
	bus_transfer(&kvm->bus, snapshot);
}

static void transfer_data(struct kvm *kvm, const struct vm_settings *settings,
			  struct snapshot *snapshot)
{
	snapshot_transfer_memory(snapshot, &kvm->board.memory);
	if (settings->machine.boot.disk == GUEST_DISK_SCRATCH)
		snapshot_transfer_disk(snapshot, settings->scratch_fd);
}

/* Memory goes in first: with ioeventfds in place, each change of it takes some 20 ms. */
struct kvm *kvm_create(const struct vm_settings *settings, int kernel_fd,
		       struct device *const devices[DEVICE_COUNT])
{
	const struct machine *machine = &settings->machine;
	struct kvm *kvm = xalloc(sizeof(*kvm) + machine->cpus * sizeof(struct vcpu));
	bool restoring = settings->snapshot == SNAPSHOT_RESTORE;
	struct board *board = &kvm->board;
	struct snapshot snapshot;

	*board = (struct board){ settings->kvm_fd, .vcpu_count = machine->cpus,
				 .host_trusts_tsc = machine->host_trusts_tsc };
	if (KVM_CALL(board->system_fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		die("this host's KVM speaks an unknown version; use --engine emulated");
	arch_plan_memory(&board->memory, machine->memory);
	board->vm_fd = KVM_CALL(board->system_fd, KVM_CREATE_VM, arch_vm_type(board));
	add_memory(&board->memory, board->vm_fd);
	if (restoring) {
		snapshot_open(&snapshot, settings->snapshot_fd, false);
		transfer_data(kvm, settings, &snapshot);
	}
	bus_map(&kvm->bus, board->vm_fd, &board->memory, devices);
	arch_create_chips(board);
	add_vcpus(kvm);
	bus_connect(&kvm->bus, board->vm_fd);
	if (restoring) {
		transfer_registers(kvm, &snapshot);
		prefetch(board, &snapshot, settings->working_set_fd);
		snapshot_close(&snapshot);
	} else {
		arch_load_guest(board, machine, kernel_fd);
		close(machine->initramfs_fd);
		close(kernel_fd);
	}
	close_fd(&board->system_fd);
	return kvm;
}

NORETURN static void die_of_exit(const struct kvm_run *run)
{
	size_t count = run->exit_reason == KVM_EXIT_INTERNAL_ERROR ? run->internal.ndata : 0;
	AUTO_STRINGS struct strings details = {};

	strings_add_format(&details, "%u", run->internal.suberror);
	for (size_t i = 0; i < MIN(count, ARRAY_SIZE(run->internal.data)); i++)
		strings_add_format(&details, "%#llx", run->internal.data[i]);
	die("KVM cannot go on with the guest: exit reason %u, details %s", run->exit_reason,
	    strings_join(&details, " "));
}

NORETURN static void *run_vcpu(void *argument)
{
	const struct vcpu *vcpu = argument;
	struct kvm_run *run = vcpu->run;

	for (;;) {
		if (ioctl(vcpu->fd, KVM_RUN, 0) < 0) {
			if (errno != EINTR && errno != EAGAIN)
				die("cannot run a vCPU: %m");
			if (__atomic_exchange_n(&run->immediate_exit, 0, __ATOMIC_SEQ_CST)) {
				pthread_barrier_wait(&vcpu->kvm->pause);
				pthread_barrier_wait(&vcpu->kvm->pause);
			}
		} else if (run->exit_reason == KVM_EXIT_MMIO) {
			bus_handle_exit(&vcpu->kvm->bus, run);
		} else if (run->exit_reason == KVM_EXIT_SHUTDOWN ||
			   run->exit_reason == KVM_EXIT_SYSTEM_EVENT) {
			_exit(EXIT_SUCCESS);
		} else if (!arch_handle_exit(run)) {
			die_of_exit(run);
		}
	}
}

void kvm_start(struct kvm *kvm)
{
	pthread_barrier_init(&kvm->pause, NULL, kvm->board.vcpu_count + 1);
	for (unsigned i = 0; i < kvm->board.vcpu_count; i++)
		kvm->vcpus[i].thread = thread_start_joinable(run_vcpu, &kvm->vcpus[i]);
}

/* The clocks are read first, or a clone would find that the time of the writing had passed. */
static void write_snapshot(struct kvm *kvm, const struct vm_settings *settings, int page_map_fd)
{
	struct snapshot snapshot, registers = { .saving = true };

	transfer_registers(kvm, &registers);
	snapshot_open(&snapshot, settings->snapshot_fd, true);
	snapshot.page_map_fd = page_map_fd;
	snapshot.failed = registers.failed;
	transfer_data(kvm, settings, &snapshot);
	snapshot_transfer(&snapshot, registers.state.data, registers.state.size);
	snapshot_close(&snapshot);
	buffer_free(&registers.state);
}

static void interrupt(int number UNUSED)
{
}

/* KVM_RUN finishes the access that a vCPU was making before it heeds immediate_exit. */
void kvm_save(struct kvm *kvm, const struct vm_settings *settings, int page_map_fd)
{
	signal(SIGUSR1, interrupt);
	for (unsigned i = 0; i < kvm->board.vcpu_count; i++) {
		__atomic_store_n(&kvm->vcpus[i].run->immediate_exit, 1, __ATOMIC_SEQ_CST);
		pthread_kill(kvm->vcpus[i].thread, SIGUSR1);
	}
	pthread_barrier_wait(&kvm->pause);
	FOR_EACH(window, kvm->bus.windows)
		pthread_mutex_lock(&window->device->lock);
	write_snapshot(kvm, settings, page_map_fd);
	FOR_EACH(window, kvm->bus.windows) {
		pthread_mutex_unlock(&window->device->lock);
		eventfd_write(window->kick_fd, 1);
	}
	pthread_barrier_wait(&kvm->pause);
}
