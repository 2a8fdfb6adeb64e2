#include "images/builtin.h"

#include <libgen.h>
#include <sys/stat.h>

#include "base/architecture.h"
#include "base/io.h"
#include "base/log.h"
#include "cache_names.h"
#include "images/store.h"
#include "protocol/folders.h"

__asm__(".section .rodata\n"
	"initramfs_start: .incbin \"initramfs.cpio\"\n"
	"initramfs_end:\n"
	".previous");

extern const char initramfs_start[] __attribute__((visibility("hidden")));
extern const char initramfs_end[] __attribute__((visibility("hidden")));

/* PREFIX/lib/hutch if this program is in PREFIX/bin and that folder exists, or else NULL. */
static char *find_installation(void)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	char *programs = self ? dirname(self) : NULL;

	if (!programs || !ends_with(programs, "/bin"))
		return NULL;

	AUTO_FREE char *library = xformat("%s/../lib/hutch", programs);

	return realpath(library, NULL);
}

static char *try_file(const char *what, const char *entry, const char *name, char **problem)
{
	AUTO_FREE char *installed = find_installation(), *cache = folder_path(FOLDER_CACHE);
	AUTO_FREE char *path = xformat("%s/%s/%s", installed ?: cache, entry, name);
	char *real = realpath(path, NULL);

	if (real && access(real, R_OK) == 0)
		return real;
	*problem = xformat("cannot read the %s %s: %m; %s", what, path,
			   installed ? "install hutch again"
				     : "run 'make' in hutch's source folder, as this user");
	free(real);
	return NULL;
}

static char *find_file(const char *what, const char *entry, const char *name)
{
	char *problem, *path = try_file(what, entry, name, &problem);

	if (!path)
		die("%s", problem);
	return path;
}

char *builtin_find_image_file(const char *name, char **problem)
{
	return try_file("default image", CACHE_IMAGE_NAME, name, problem);
}

char *builtin_kernel(void)
{
	return find_file("guest kernel", CACHE_KERNEL_NAME, ARCH_KERNEL_FILE);
}

char *builtin_image_file(const char *name)
{
	return find_file("default image", CACHE_IMAGE_NAME, name);
}

char *builtin_agents_file(const char *name)
{
	return find_file("agents' folder", CACHE_AGENTS_NAME, name);
}

int builtin_open_initramfs(void)
{
	return make_sealed_file("initramfs", initramfs_start,
				(uintptr_t)initramfs_end - (uintptr_t)initramfs_start);
}

/* The name is only the recipe's, and a later build has later packages. */
char *builtin_image_id(void)
{
	AUTO_FREE char *root = builtin_image_file(IMAGE_ROOT_NAME);
	struct stat status = {};

	stat(root, &status);
	return xformat(CACHE_IMAGE_NAME "-%jd", (intmax_t)status.st_size);
}
