/* The tables of Intel's MultiProcessor Specification 1.4. */
#include "base/alloc.h"
#include "vmm/kvm/x86/x86.h"

enum {
	REVISION = 4,
	LAPIC_VERSION = 0x14,
	IOAPIC_VERSION = 0x11,
	ISA_LINES = 16,
	ENABLED = 1,
	BOOT_CPU = 2,
	ALL_CPUS = 0xff,
};

enum entry_type {
	ENTRY_CPU,
	ENTRY_BUS,
	ENTRY_IOAPIC,
	ENTRY_IO_INTERRUPT,
	ENTRY_LOCAL_INTERRUPT,
};

enum interrupt_kind {
	VECTORED,
	NMI,
	EXTERNAL = 3,
};

struct PACKED floating_pointer {
	char signature[4];
	uint32_t table_address;
	uint8_t paragraphs;
	uint8_t revision;
	uint8_t checksum;
	uint8_t features[5];
};

struct PACKED table_header {
	char signature[4];
	uint16_t size;
	uint8_t revision;
	uint8_t checksum;
	char maker[8];
	char product[12];
	uint8_t maker_table[6];
	uint16_t entry_count;
	uint32_t lapic_address;
	uint8_t extension[4];
};

struct PACKED cpu_entry {
	uint8_t type, lapic_id, lapic_version, flags;
	uint8_t unused[16];
};

struct PACKED bus_entry {
	uint8_t type, id;
	char name[6];
};

struct PACKED ioapic_entry {
	uint8_t type, id, version, flags;
	uint32_t address;
};

/* With no flags, an interrupt is what its bus makes it: on ISA, a rising edge. */
struct PACKED interrupt_entry {
	uint8_t type, kind;
	uint16_t flags;
	uint8_t bus, line, apic_id, pin;
};

struct entries {
	struct buffer bytes;
	uint16_t count;
};

#define ADD(entries, type, ...) \
	add_entry(entries, &(struct type){ __VA_ARGS__ }, sizeof(struct type))

static void add_entry(struct entries *entries, const void *entry, size_t size)
{
	buffer_append(&entries->bytes, entry, size);
	entries->count++;
}

/* The byte that makes the sum zero. */
static uint8_t checksum(const void *data, size_t size)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < size; i++)
		sum -= ((const uint8_t *)data)[i];
	return sum;
}

static void add_entries(struct entries *entries, uint8_t cpus)
{
	uint8_t ioapic = cpus;

	for (uint8_t i = 0; i < cpus; i++)
		ADD(entries, cpu_entry, ENTRY_CPU, i, LAPIC_VERSION,
		    i ? ENABLED : ENABLED | BOOT_CPU, {});
	ADD(entries, bus_entry, ENTRY_BUS, 0, { 'I', 'S', 'A', ' ', ' ', ' ' });
	ADD(entries, ioapic_entry, ENTRY_IOAPIC, ioapic, IOAPIC_VERSION, ENABLED, IOAPIC_ADDRESS);
	/* KVM's default routing takes each line to the pin of the same number. */
	for (uint8_t line = 0; line < (uint8_t)ISA_LINES; line++)
		ADD(entries, interrupt_entry, ENTRY_IO_INTERRUPT, VECTORED, 0, 0, line, ioapic,
		    line);
	ADD(entries, interrupt_entry, ENTRY_LOCAL_INTERRUPT, EXTERNAL, 0, 0, 0, 0, 0);
	ADD(entries, interrupt_entry, ENTRY_LOCAL_INTERRUPT, NMI, 0, 0, 0, ALL_CPUS, 1);
}

void mp_table_write(const struct guest_memory *memory, unsigned cpus)
{
	struct entries entries = {};

	add_entries(&entries, (uint8_t)cpus);

	struct table_header header = {
		.signature = { 'P', 'C', 'M', 'P' },
		.size = (uint16_t)(sizeof(header) + entries.bytes.size),
		.revision = REVISION,
		.maker = "hutch",
		.product = "microVM",
		.entry_count = entries.count,
		.lapic_address = LAPIC_ADDRESS,
	};
	struct floating_pointer pointer = {
		.signature = { '_', 'M', 'P', '_' },
		.table_address = MP_TABLE_ADDRESS + sizeof(pointer),
		.paragraphs = 1,
		.revision = REVISION,
	};
	char *place = memory_at(memory, MP_TABLE_ADDRESS, sizeof(pointer) + header.size);

	pointer.checksum = checksum(&pointer, sizeof(pointer));
	header.checksum = (uint8_t)(checksum(&header, sizeof(header)) +
				    checksum(entries.bytes.data, entries.bytes.size));
	place = mempcpy(place, &pointer, sizeof(pointer));
	place = mempcpy(place, &header, sizeof(header));
	memcpy(place, entries.bytes.data, entries.bytes.size);
	buffer_free(&entries.bytes);
}
