/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/channel.h"
#include "base/io.h"
#include "protocol/report.h"

/* cmocka 2 has deprecated assert_in_range, and cmocka 1 lacks what replaces it. */
#define assert_between(value, least, most)                                                    \
	do {                                                                                  \
		intmax_t number_ = (intmax_t)(value);                                         \
		if (number_ < (intmax_t)(least) || number_ > (intmax_t)(most))                \
			fail_msg("%s is %jd, and not from %s to %s", #value, number_, #least, \
				 #most);                                                      \
	} while (0)

#define TEST(name) cmocka_unit_test(name)
#define TEST_IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

#define assert_contains(text, part)                                 \
	do {                                                        \
		const char *whole = (text) ?: "(null)";             \
		if (!strstr(whole, part))                           \
			fail_msg("'%s' lacks '%s'", whole, (part)); \
	} while (0)

/* The test runs in an empty temporary folder, which is also $HOME. */
int enter_folder(void **state);
int leave_folder(void **state);

/* Creates the file's folders too. */
void put_text(const char *path, const char *text);
void assert_file_holds(const char *path, const char *text);
bool exists(const char *path);

/* A number below `bound`, from a sequence that the seed fixes. */
uint32_t random_below(uint64_t *seed, size_t bound);

/* Catches what the code under test sends with report_send on `fd`. */
struct reports {
	int fd;
	struct channel channel;
};

void reports_open(struct reports *reports);
void reports_close(struct reports *reports);
void reports_discard(struct reports *reports);
void assert_reported(struct reports *reports, enum report_kind kind, const char *subject);
