#include "protocol/journal.h"

struct file_state file_state_of(const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return (struct file_state){ status->st_mode };
	return (struct file_state){ .mode = status->st_mode,
				    .links = (uint32_t)status->st_nlink,
				    .size = (uint64_t)status->st_size,
				    .inode = status->st_ino,
				    .modified = status->st_mtim,
				    .changed = status->st_ctim };
}

bool file_state_is_like(const struct file_state *a, const struct file_state *b)
{
	return a->mode == b->mode && a->size == b->size &&
	       time_compare(a->modified, b->modified) == 0;
}

int time_compare(struct timespec a, struct timespec b)
{
	if (a.tv_sec != b.tv_sec)
		return a.tv_sec < b.tv_sec ? -1 : 1;
	return (int)(a.tv_nsec - b.tv_nsec);
}
