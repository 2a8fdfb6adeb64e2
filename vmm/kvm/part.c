#include "vmm/kvm/part.h"

void part_transfer(struct snapshot *snapshot, int fd, const struct part *part, size_t size)
{
	AUTO_FREE uint32_t *data = xalloc(size);

	*data = part->first_word;
	if (snapshot->saving)
		snapshot->failed |= ioctl(fd, part->get, data) < 0;
	snapshot_transfer(snapshot, data, size);
	if (!snapshot->saving)
		kvm_check(ioctl(fd, part->set, data), part->name);
}
