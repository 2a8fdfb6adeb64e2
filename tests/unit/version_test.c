#include "supervisor/tools/version.h"
#include "tests/unit/support.h"

static void a_range_means_what_its_package_manager_takes_it_for(void **state UNUSED)
{
	static const struct {
		const char *range, *inside, *outside;
	} cases[] = {
		{ "20", "v20.1.0", "2.0.0" },
		{ "20.x", "20.19.2", "21.0.0" },
		{ "3.1", "3.1.4", "3.12.1" },
		{ "=v22.1.0", "22.1.0", "22.1.1" },
		{ "==3.12.*", "3.12.9", "3.13.0" },
		{ "21.0.2-tem", "21.0.2", "21.0.3" },
		{ ">=18", "18.0.0", "17.9.9" },
		{ ">= 18.17 < 21", "20.0.0", "21.0.0" },
		{ ">=18<21", "20.0.0", "21.0.0" },
		{ ">20", "21.0.0", "20.9.0" },
		{ "<=20", "20.9.0", "21.0.0" },
		{ ">=3.9,!=3.11.0,<4", "3.11.1", "3.11.0" },
		{ "^20.11 || >=22", "20.12.0", "21.0.0" },
		{ "^20.11||>=22", "24.0.0", "20.10.0" },
		{ "^0.13.1", "0.13.9", "0.14.0" },
		{ "~20.1.3", "20.1.9", "20.2.0" },
		{ "~20", "20.9.0", "21.0.0" },
		{ "~=3.11", "3.13.0", "4.0.0" },
		{ "~=3.11.2", "3.11.9", "3.12.0" },
		{ "~> 3.2", "3.4.0", "3.1.0" },
		{ "18 - 22", "22.9.0", "23.0.0" },
		{ ">=1.22", "go1.22.0", "unknown" },
	};

	FOR_EACH(one, cases) {
		const struct version inside = version_read(one->inside);
		const struct version outside = version_read(one->outside);

		if (!version_is_in(&inside, one->range) || version_is_in(&outside, one->range))
			fail_msg("%s is to have %s and not %s", one->range, one->inside,
				 one->outside);
	}
}

static void a_range_without_a_number_takes_any_version(void **state UNUSED)
{
	static const char *const ranges[] = { "", "*", "x", ">=", "||", " , " };
	const struct version version = version_read("99999999999999999999999.1.2.3.4.5");

	FOR_EACH(range, ranges)
		assert_true(version_is_in(&version, *range));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_range_means_what_its_package_manager_takes_it_for),
		TEST(a_range_without_a_number_takes_any_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
