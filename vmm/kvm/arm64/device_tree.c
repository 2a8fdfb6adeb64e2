/* All that the kernel knows of the board. */
#include <libfdt.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "vmm/kvm/arm64/arm64.h"
#include "vmm/virtio/mmio.h"

enum {
	GIC_HANDLE = 1,
	SEED_SIZE = 64,
	/* An interrupt is three cells: one of these kinds, its number within it, and a trigger. */
	SHARED_LINE = 0,
	OWN_LINE = 1,
	RISING_EDGE = 1,
	HIGH_LEVEL = 4,
};

static void need(int result)
{
	if (result < 0)
		die("cannot write the device tree: %s", fdt_strerror(result));
}

static void put_bytes(void *tree, const char *name, const void *data, size_t size)
{
	need(fdt_property(tree, name, data, (int)size));
}

static void put_text(void *tree, const char *name, const char *text)
{
	put_bytes(tree, name, text, strlen(text) + 1);
}

static void put_flag(void *tree, const char *name)
{
	put_bytes(tree, name, "", 0);
}

static void put_cells(void *tree, const char *name, const uint32_t *cells, size_t count)
{
	void *place;

	need(fdt_property_placeholder(tree, name, (int)(count * sizeof(*cells)), &place));
	for (size_t i = 0; i < count; i++)
		fdt32_st((fdt32_t *)place + i, cells[i]);
}

#define PUT_CELLS(tree, name, ...)                         \
	put_cells(tree, name, (uint32_t[]){ __VA_ARGS__ }, \
		  ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })))

/* An address or a size is two cells. */
#define WIDE(number) (uint32_t)((uint64_t)(number) >> 32), (uint32_t)(number)

static void begin_at(void *tree, const char *kind, uint64_t address)
{
	AUTO_FREE char *name = xformat("%s@%jx", kind, (uintmax_t)address);

	need(fdt_begin_node(tree, name));
}

static void add_chosen(void *tree, const struct machine *machine,
		       const struct memory_region *initramfs)
{
	AUTO_FREE char *line = machine_command_line(machine);
	uint8_t seed[SEED_SIZE];

	if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
		die("cannot get random bytes: %m");
	need(fdt_begin_node(tree, "chosen"));
	put_text(tree, "bootargs", line);
	PUT_CELLS(tree, "linux,initrd-start", WIDE(initramfs->address));
	PUT_CELLS(tree, "linux,initrd-end", WIDE(initramfs->address + initramfs->size));
	put_bytes(tree, "rng-seed", seed, sizeof(seed));
	need(fdt_end_node(tree));
}

static void add_memory(void *tree, const struct memory_region *ram)
{
	begin_at(tree, "memory", ram->address);
	put_text(tree, "device_type", "memory");
	PUT_CELLS(tree, "reg", WIDE(ram->address), WIDE(ram->size));
	need(fdt_end_node(tree));
}

static void add_cpus(void *tree, const struct board *board)
{
	need(fdt_begin_node(tree, "cpus"));
	PUT_CELLS(tree, "#address-cells", 1);
	PUT_CELLS(tree, "#size-cells", 0);
	for (unsigned i = 0; i < board->vcpu_count; i++) {
		begin_at(tree, "cpu", board->arch->affinities[i]);
		put_text(tree, "device_type", "cpu");
		put_text(tree, "compatible", "arm,armv8");
		put_text(tree, "enable-method", "psci");
		PUT_CELLS(tree, "reg", (uint32_t)board->arch->affinities[i]);
		need(fdt_end_node(tree));
	}
	need(fdt_end_node(tree));

	need(fdt_begin_node(tree, "psci"));
	put_text(tree, "compatible", "arm,psci-0.2");
	put_text(tree, "method", "hvc");
	need(fdt_end_node(tree));
}

static void add_gic(void *tree, unsigned vcpu_count)
{
	begin_at(tree, "interrupt-controller", DISTRIBUTOR_ADDRESS);
	put_text(tree, "compatible", "arm,gic-v3");
	put_flag(tree, "interrupt-controller");
	PUT_CELLS(tree, "#interrupt-cells", 3);
	PUT_CELLS(tree, "#address-cells", 0);
	PUT_CELLS(tree, "reg", WIDE(DISTRIBUTOR_ADDRESS), WIDE(DISTRIBUTOR_SIZE),
		  WIDE(REDISTRIBUTOR_ADDRESS), WIDE(vcpu_count * REDISTRIBUTOR_SIZE));
	PUT_CELLS(tree, "phandle", GIC_HANDLE);
	need(fdt_end_node(tree));
}

/* The secure, physical, virtual and hypervisor's timers, on the lines that KVM gives them. */
static void add_timer(void *tree)
{
	need(fdt_begin_node(tree, "timer"));
	put_text(tree, "compatible", "arm,armv8-timer");
	put_flag(tree, "always-on");
	PUT_CELLS(tree, "interrupts", OWN_LINE, 13, HIGH_LEVEL, OWN_LINE, 14, HIGH_LEVEL, OWN_LINE,
		  11, HIGH_LEVEL, OWN_LINE, 10, HIGH_LEVEL);
	need(fdt_end_node(tree));
}

static void add_device(void *tree, uint32_t index)
{
	uint64_t address = MMIO_ADDRESS + (uint64_t)index * MMIO_SIZE;

	begin_at(tree, "virtio", address);
	put_text(tree, "compatible", "virtio,mmio");
	PUT_CELLS(tree, "reg", WIDE(address), WIDE(MMIO_SIZE));
	PUT_CELLS(tree, "interrupts", SHARED_LINE, index, RISING_EDGE);
	put_flag(tree, "dma-coherent");
	need(fdt_end_node(tree));
}

void device_tree_write(void *place, size_t room, const struct board *board,
		       const struct machine *machine, const struct memory_region *initramfs)
{
	need(fdt_create(place, (int)room));
	need(fdt_finish_reservemap(place));
	need(fdt_begin_node(place, ""));
	put_text(place, "compatible", "linux,dummy-virt");
	put_text(place, "model", "hutch");
	PUT_CELLS(place, "#address-cells", 2);
	PUT_CELLS(place, "#size-cells", 2);
	PUT_CELLS(place, "interrupt-parent", GIC_HANDLE);
	add_chosen(place, machine, initramfs);
	add_memory(place, &board->memory.regions[0]);
	add_cpus(place, board);
	add_gic(place, board->vcpu_count);
	add_timer(place);
	for (uint32_t i = 0; i < DEVICE_COUNT; i++)
		add_device(place, i);
	need(fdt_end_node(place));
	need(fdt_finish(place));
}
