/* The kernel, the default image and the initramfs that this build of hutch goes with. */
#pragma once

/* The real path of such a file, installed or in the cache, to be freed. Dies if it is missing. */
char *builtin_kernel(void);
char *builtin_image_file(const char *name);
char *builtin_agents_file(const char *name);

/* As builtin_image_file, but NULL and a `problem` to be freed if it is missing. */
char *builtin_find_image_file(const char *name, char **problem);

/* A new descriptor for the archive that holds guest-init. */
int builtin_open_initramfs(void);

/* Stands for the default image as an ID does for the others. The caller frees it. */
char *builtin_image_id(void);
