/*
 * For the archive alone. libarchive and libevent want these from glibc 2.36, and Ubuntu 22.04 has
 * 2.35. Nothing else that is bundled is that new; packaging/archive checks it.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/log.h"

void arc4random_buf(void *out, size_t size)
{
	for (ssize_t got; size > 0; size -= (size_t)got, out = (char *)out + got) {
		got = TEMP_FAILURE_RETRY(getrandom(out, size, 0));
		if (got < 0)
			die("cannot get random bytes: %m");
	}
}

uint32_t arc4random(void)
{
	uint32_t number;

	arc4random_buf(&number, sizeof(number));
	return number;
}
