#include "base/host.h"

#include <sched.h>

#include "base/io.h"

#define CGROUPS "/sys/fs/cgroup"

uint64_t host_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* The file has "max", a number, or a number and a period to divide it by. */
static uint64_t read_limit(const char *cgroup, const char *name)
{
	AUTO_FREE char *path = xformat(CGROUPS "%s/%s", cgroup, name);
	AUTO_BUFFER struct buffer text = {};
	char *rest;

	if (!read_file(path, KIB, &text) || !text.data)
		return UINT64_MAX;

	uint64_t limit = strtoull(text.data, &rest, 10), period = strtoull(rest, NULL, 10) ?: 1;

	return limit ? (limit - 1) / period + 1 : UINT64_MAX;
}

/* To be freed. */
static char *find_cgroup(void)
{
	AUTO_BUFFER struct buffer text = {};

	buffer_append_text(&text, "\n");
	read_file("/proc/self/cgroup", 64 * KIB, &text);

	const char *path = after_prefix(strstr(text.data, "\n0::") ?: "", "\n0::") ?: "";

	return xstrndup(path, strcspn(path, "\n"));
}

struct host_share host_find_share(void)
{
	AUTO_FREE char *cgroup = find_cgroup();
	uint64_t cpus = CPU_SETSIZE, memory = host_memory();
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set) == 0)
		cpus = (uint64_t)CPU_COUNT(&set);
	for (char *end = strchr(cgroup, '\0'); end; end = strrchr(cgroup, '/')) {
		*end = '\0';

		uint64_t own_cpus = read_limit(cgroup, "cpu.max");
		uint64_t own_memory = read_limit(cgroup, "memory.max");

		cpus = MIN(cpus, own_cpus);
		memory = MIN(memory, own_memory);
	}
	return (struct host_share){ (unsigned)cpus, memory };
}
