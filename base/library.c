#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/log.h"

static void fill_slots(const struct library_imports *imports)
{
	void *handle = dlopen(imports->file, RTLD_NOW);

	for (size_t i = 0; imports->names[i]; i++)
		if (!handle || !(imports->slots->functions[i] = dlsym(handle, imports->names[i])))
			die("cannot load a library: %s; install its package, or build hutch again",
			    dlerror());
	if (mprotect(imports->slots, sizeof(*imports->slots), PROT_READ) < 0)
		die("cannot protect the functions of %s: %m", imports->file);
}

void library_load(enum library library)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	if (library_imports && library_imports[library].file &&
	    !library_imports[library].slots->functions[0])
		fill_slots(&library_imports[library]);
	pthread_mutex_unlock(&lock);
}
