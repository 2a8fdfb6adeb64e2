/* A part of KVM's state that one ioctl reads whole, and another writes. */
#pragma once

#include "vmm/kvm/arch.h"

struct part {
	unsigned long get, set;
	const char *name;
	uint32_t first_word; /* that says which is wanted */
};

#define PART(name) KVM_GET_##name, KVM_SET_##name, #name

void part_transfer(struct snapshot *snapshot, int fd, const struct part *part, size_t size);
