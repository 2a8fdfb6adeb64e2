/* PVH boot: the kernel's ELF segments go where they ask, and it starts in 32-bit flat mode. */
#include <elf.h>
#include <stdio.h>

#include "base/alloc.h"
#include "vmm/kvm/load.h"
#include "vmm/kvm/x86/x86.h"
#include "vmm/virtio/mmio.h"

enum {
	START_INFO_MAGIC = 0x336ec578,
	NOTE_PHYS32_ENTRY = 18,
	MAP_RAM = 1,
	NOTES_LIMIT = 64 * KIB,
};

/* The start info of the PVH protocol, followed by what it points to. */
struct boot_page {
	uint32_t magic;
	uint32_t version;
	uint32_t flags;
	uint32_t module_count;
	uint64_t modules_address;
	uint64_t command_line_address;
	uint64_t rsdp_address;
	uint64_t map_address;
	uint32_t map_count;
	uint32_t reserved;

	struct {
		uint64_t address, size, command_line_address, reserved;
	} initramfs;
	struct {
		uint64_t address, size;
		uint32_t type, reserved;
	} map[3];
	char command_line[1024];
};

static uint32_t find_entry(int fd, const Elf64_Phdr *segment)
{
	size_t size = MIN(segment->p_filesz, NOTES_LIMIT);
	AUTO_FREE char *notes = xalloc(size);
	uint32_t entry = 0;
	Elf64_Nhdr note;

	load_part(fd, notes, size, segment->p_offset);
	for (size_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, notes + at, sizeof(note));

		size_t name = at + sizeof(note), value = name + roundup((size_t)note.n_namesz, 4UL);

		at = value + roundup((size_t)note.n_descsz, 4UL);
		if (at <= size && note.n_type == NOTE_PHYS32_ENTRY &&
		    note.n_descsz >= sizeof(entry) && note.n_namesz == sizeof("Xen") &&
		    memcmp(notes + name, "Xen", sizeof("Xen")) == 0)
			memcpy(&entry, notes + value, sizeof(entry));
	}
	return entry;
}

/* `limit` is where the initramfs begins. */
static uint32_t load_kernel(const struct guest_memory *memory, int fd, uint64_t limit)
{
	uint32_t entry = 0;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	load_part(fd, &header, sizeof(header), 0);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
	    header.e_phentsize != sizeof(segment))
		load_reject_kernel("it is not an x86-64 ELF file");
	for (size_t i = 0; i < header.e_phnum; i++) {
		load_part(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment));
		if (segment.p_type == PT_NOTE && !entry)
			entry = find_entry(fd, &segment);
		if (segment.p_type != PT_LOAD)
			continue;

		void *place = memory_at(memory, segment.p_paddr, segment.p_memsz);

		if (!place || segment.p_filesz > segment.p_memsz ||
		    segment.p_paddr < HIGH_RAM_START || segment.p_paddr + segment.p_memsz > limit)
			load_reject_kernel("it does not fit in the guest's memory");
		load_part(fd, place, segment.p_filesz, segment.p_offset);
	}
	if (!entry)
		load_reject_kernel("it has no PVH entry point");
	return entry;
}

static void add_ram(struct boot_page *page, uint64_t start, uint64_t end)
{
	page->map[page->map_count].address = start;
	page->map[page->map_count].size = end - start;
	page->map[page->map_count++].type = MAP_RAM;
}

static void write_command_line(struct boot_page *page, const struct machine *machine)
{
	AUTO_FREE char *common = machine_command_line(machine);
	char *line = page->command_line;
	size_t size = sizeof(page->command_line);
	size_t used = (size_t)snprintf(line, size, "%s", common);

	for (uint32_t i = 0; i < DEVICE_COUNT; i++)
		used += (size_t)snprintf(line + used, size - used, " virtio_mmio.device=%d@%#x:%u",
					 MMIO_SIZE, MMIO_ADDRESS + i * MMIO_SIZE,
					 arch_first_line + i);
}

void arch_load_guest(const struct board *board, const struct machine *machine, int kernel_fd)
{
	const struct guest_memory *memory = &board->memory;
	struct boot_page *page = memory_at(memory, START_INFO_ADDRESS, sizeof(*page));
	struct memory_region initramfs =
		load_initramfs(memory, machine->initramfs_fd, memory->regions[0].size);

	*page = (struct boot_page){
		.magic = START_INFO_MAGIC,
		.version = 1,
		.module_count = 1,
		.modules_address = START_INFO_ADDRESS + offsetof(struct boot_page, initramfs),
		.command_line_address =
			START_INFO_ADDRESS + offsetof(struct boot_page, command_line),
		.map_address = START_INFO_ADDRESS + offsetof(struct boot_page, map),
		.initramfs = { initramfs.address, initramfs.size },
	};
	add_ram(page, 0, LOW_RAM_END);
	add_ram(page, HIGH_RAM_START, memory->regions[0].size);
	if (memory->count > 1)
		add_ram(page, HOLE_END, HOLE_END + memory->regions[1].size);
	write_command_line(page, machine);
	mp_table_write(memory, machine->cpus);
	cpu_enter_pvh(board->vcpu_fds[0], load_kernel(memory, kernel_fd, initramfs.address));
}
