/* The interrupt controller. It has no ITS, since no device sends messages. */
#include "base/alloc.h"
#include "vmm/kvm/arm64/arm64.h"

/* Registers of 32 bits, one after another. */
struct range {
	uint32_t offset;
	uint32_t size;
};

/* Where each line has so many bits: those of the shared lines, and those of a vCPU's own. */
#define SHARED(offset, bits) \
	(offset) + FIRST_SHARED_LINE *(bits) / 8, (LINE_COUNT - FIRST_SHARED_LINE) * (bits) / 8
#define OWN(offset, bits) 0x10000 + (offset), FIRST_SHARED_LINE *(bits) / 8

/*
 * KVM wants its revision first. Edge or level decides what pending means, so it comes before. A new
 * GIC has nothing pending or active, so the registers that clear those are not needed.
 */
static const struct range distributor[] = {
	{ 0x0008, 4 },		/* IIDR */
	{ 0x0000, 4 },		/* CTLR */
	{ SHARED(0x0080, 1) },	/* IGROUPR */
	{ SHARED(0x6000, 64) }, /* IROUTER */
	{ SHARED(0x0c00, 2) },	/* ICFGR */
	{ SHARED(0x0400, 8) },	/* IPRIORITYR */
	{ SHARED(0x0100, 1) },	/* ISENABLER */
	{ SHARED(0x0200, 1) },	/* ISPENDR */
	{ SHARED(0x0300, 1) },	/* ISACTIVER */
};

static const struct range redistributor[] = {
	{ OWN(0x0080, 1) }, { OWN(0x0c00, 2) }, { OWN(0x0400, 8) },
	{ OWN(0x0100, 1) }, { OWN(0x0200, 1) }, { OWN(0x0300, 1) },
};

#define ICC(crn, crm, op2) (3 << 14 | (crn) << 7 | (crm) << 3 | (op2))
#define ICC_CTLR ICC(12, 12, 4) /* tells how many bits a priority has */

/* The rest of a vCPU's side. */
static const uint32_t interface[] = {
	ICC(12, 12, 5), /* SRE */
	ICC(4, 6, 0),	/* PMR */
	ICC(12, 8, 3),	/* BPR0 */
	ICC(12, 12, 3), /* BPR1 */
	ICC(12, 12, 6), /* IGRPEN0 */
	ICC(12, 12, 7), /* IGRPEN1 */
};

static void set_attribute(int gic_fd, uint32_t group, uint64_t which, const void *value)
{
	struct kvm_device_attr attribute = { 0, group, which, (uintptr_t)value };

	KVM_CALL(gic_fd, KVM_SET_DEVICE_ATTR, &attribute);
}

void arch_create_chips(struct board *board)
{
	struct kvm_create_device device = { KVM_DEV_TYPE_ARM_VGIC_V3 };

	if (ioctl(board->vm_fd, KVM_CREATE_DEVICE, &device) < 0)
		die("cannot create a GICv3: %m; on a host that has a GICv2, use --engine emulated");
	board->arch = xalloc(sizeof(*board->arch));
	board->arch->gic_fd = (int)device.fd;
}

void gic_start(int gic_fd)
{
	set_attribute(gic_fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_DIST,
		      &(uint64_t){ DISTRIBUTOR_ADDRESS });
	set_attribute(gic_fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_REDIST,
		      &(uint64_t){ REDISTRIBUTOR_ADDRESS });
	set_attribute(gic_fd, KVM_DEV_ARM_VGIC_GRP_NR_IRQS, 0, &(uint32_t){ LINE_COUNT });
	set_attribute(gic_fd, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, NULL);
}

/* Of a register of 32 bits, KVM uses the first half. */
static uint64_t transfer_register(struct snapshot *snapshot, int gic_fd, uint32_t group,
				  uint64_t which)
{
	uint64_t value = 0;
	struct kvm_device_attr attribute = { 0, group, which, (uintptr_t)&value };

	if (snapshot->saving)
		snapshot->failed |= ioctl(gic_fd, KVM_GET_DEVICE_ATTR, &attribute) < 0;
	SNAPSHOT_TRANSFER(snapshot, value);
	if (!snapshot->saving)
		set_attribute(gic_fd, group, which, &value);
	return value;
}

static void transfer_range(struct snapshot *snapshot, int gic_fd, uint32_t group, uint64_t vcpu,
			   const struct range *range)
{
	for (uint32_t at = 0; at < range->size; at += sizeof(uint32_t))
		transfer_register(snapshot, gic_fd, group, vcpu | (range->offset + at));
}

/* Each of the two groups has a register of active priorities for every 32 priorities. */
static void transfer_interface(struct snapshot *snapshot, int gic_fd, uint64_t vcpu)
{
	const uint32_t group = KVM_DEV_ARM_VGIC_GRP_CPU_SYSREGS;
	uint64_t control = transfer_register(snapshot, gic_fd, group, vcpu | ICC_CTLR);
	uint64_t priorities = BIT(MIN((control >> 8 & 7) + 1, 7));

	for (uint32_t i = 0; i < priorities / 32; i++) {
		transfer_register(snapshot, gic_fd, group, vcpu | ICC(12, 8, 4 + i));
		transfer_register(snapshot, gic_fd, group, vcpu | ICC(12, 9, i));
	}
	FOR_EACH(name, interface)
		transfer_register(snapshot, gic_fd, group, vcpu | *name);
}

/* The devices' lines are edges, and KVM works out the timers' levels, so no level is saved. */
void gic_transfer(struct snapshot *snapshot, const struct board *board)
{
	int gic_fd = board->arch->gic_fd;

	FOR_EACH(range, distributor)
		transfer_range(snapshot, gic_fd, KVM_DEV_ARM_VGIC_GRP_DIST_REGS, 0, range);
	for (unsigned i = 0; i < board->vcpu_count; i++) {
		uint64_t vcpu = board->arch->affinities[i] << KVM_DEV_ARM_VGIC_V3_MPIDR_SHIFT;

		FOR_EACH(range, redistributor)
			transfer_range(snapshot, gic_fd, KVM_DEV_ARM_VGIC_GRP_REDIST_REGS, vcpu,
				       range);
		transfer_interface(snapshot, gic_fd, vcpu);
	}
}
