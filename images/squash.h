/* Writing a SquashFS file, with libsquashfs, in time that is linear in the size of any folder. */
#pragma once

/*
 * From a tar stream as layers_merge writes it: each path once, a folder before its content and a
 * hard link after its file. Dies on failure, and frees nothing.
 */
void squash_write(int tar_fd, const char *path);
