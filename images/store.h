/* The kernel, the default image and the initramfs that this build of hutch goes with. */
#pragma once

/* The real path of a file that `make` put in the cache, to be freed. Dies if it is missing. */
char *store_kernel(void);
char *store_image_file(const char *name);

/* A new descriptor for the archive that holds guest-init. */
int store_open_initramfs(void);
