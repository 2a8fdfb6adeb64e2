/*
 * The format of a snapshot:
 *
 *   the pieces of guest memory that are not all zeros
 *   the data on the disk, if that is a scratch disk
 *   the state: where those belong, and the registers of the vCPUs, chips and devices
 *   the state's size and checksum
 *
 * It is read only by the program that wrote it, in the same boot of the host, so it has no version
 * and holds KVM's structures as they are. One function for each part serves both directions, which
 * keeps them in step. A reader dies on any fault. A writer notes the fault, and goes on.
 */
#pragma once

#include "base/alloc.h"
#include "vmm/memory.h"

/* A list of these ends with one that has no size. */
struct extent {
	uint64_t start;
	uint64_t size;
};

struct snapshot {
	int fd;
	bool saving;
	bool failed;
	int page_map_fd; /* to save memory: from snapshot_open_page_map */
	struct buffer state;
	size_t taken;	      /* of the state */
	uint64_t data_size;   /* before the state */
	uint64_t offset;      /* of the next data in the file */
	struct buffer mapped; /* the extents of restored memory, in the order of the file */
};

/* Before entering the jail. With -1, saving will fail. */
int snapshot_open_page_map(void);

void snapshot_open(struct snapshot *snapshot, int fd, bool saving);

/* Adds these bytes to the state, or fills them from it. */
void snapshot_transfer(struct snapshot *snapshot, void *data, size_t size);
#define SNAPSHOT_TRANSFER(snapshot, object) snapshot_transfer(snapshot, &(object), sizeof(object))

/* First. It is restored as a private mapping, so clones share what they do not change. */
void snapshot_transfer_memory(struct snapshot *snapshot, const struct guest_memory *memory);

/* The disk to restore must have its size, and no data. */
void snapshot_transfer_disk(struct snapshot *snapshot, int disk_fd);

/* Closes the file. One that could not be written whole is left empty. */
void snapshot_close(struct snapshot *snapshot);
