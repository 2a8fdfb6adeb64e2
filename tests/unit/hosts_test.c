/* What differs between hosts, and can be tried on any. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/architecture.h"
#include "supervisor/kvm_advice.h"
#include "tests/unit/support.h"
#include "vmm/kvm/snapshot.h"

static void assert_advice(int error, const char *words)
{
	AUTO_FREE char *advice = kvm_advise("device", error);

	assert_contains(advice, words);
}

static void advice_on_kvm_follows_the_device_and_the_job(void **state UNUSED)
{
	unsetenv("CI");
	assert_advice(ENOENT, ARCH_KVM_REMEDY);
	assert_advice(EPERM, "container");
	put_text("device", "");
	assert_int_equal(chmod("device", 0600), 0);
	assert_advice(EACCES, "its mode is 600");
	assert_advice(EACCES, "MODE=\"0660\"");
	assert_int_equal(chown("device", (uid_t)-1, getegid() ?: 1), 0);
	assert_int_equal(chmod("device", 0660), 0);
	assert_advice(EACCES, "usermod -aG");
	setenv("CI", "true", true);
	assert_advice(EACCES, "MODE=\"0666\"");
}

static size_t count_resident(uint8_t *start, size_t size)
{
	size_t pages = size / (size_t)getpagesize(), count = 0;
	AUTO_FREE unsigned char *resident = xalloc(pages);

	assert_int_equal(mincore(start, size, resident), 0);
	for (size_t i = 0; i < pages; i++)
		count += resident[i] & 1;
	return count * (size_t)getpagesize();
}

static struct guest_memory map_memory(size_t size)
{
	uint8_t *ram = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(ram, MAP_FAILED);
	return (struct guest_memory){ .regions = { { .size = size, .host = ram } }, .count = 1 };
}

static off_t save(const struct guest_memory *memory, int page_map_fd)
{
	struct snapshot snapshot;
	struct stat status;

	snapshot_open(&snapshot, open("snapshot", O_WRONLY | O_CREAT | O_TRUNC, 0600), true);
	snapshot.page_map_fd = page_map_fd;
	snapshot_transfer_memory(&snapshot, memory);
	snapshot_close(&snapshot);
	assert_int_equal(stat("snapshot", &status), 0);
	return status.st_size;
}

static void saving_touches_no_memory_that_the_guest_has_not(void **state UNUSED)
{
	const struct guest_memory memory = map_memory(GIB), clone = map_memory(GIB);
	AUTO_CLOSE int page_map_fd = snapshot_open_page_map();
	uint8_t *ram = memory.regions[0].host;
	struct snapshot snapshot;

	ram[5 * MIB] = 1;
	ram[100 * MIB] = 0;
	ram[GIB - 1] = 2;
	assert_int_equal(save(&memory, -1), 0);
	assert_between(save(&memory, page_map_fd), 4 * MIB, 5 * MIB);
	assert_between(count_resident(ram, GIB), 1, 16 * MIB);
	snapshot_open(&snapshot, open("snapshot", O_RDONLY), false);
	snapshot_transfer_memory(&snapshot, &clone);
	snapshot_close(&snapshot);
	assert_int_equal(clone.regions[0].host[5 * MIB], 1);
	assert_int_equal(clone.regions[0].host[GIB - 1], 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(advice_on_kvm_follows_the_device_and_the_job),
		TEST_IN_FOLDER(saving_touches_no_memory_that_the_guest_has_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
