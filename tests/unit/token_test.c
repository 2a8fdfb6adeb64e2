#include "supervisor/secrets/token.h"
#include "tests/unit/support.h"

enum {
	NOW = 1893456000, /* 2030-01-01T00:00:00Z */
	HOUR_LESS_MARGIN = 3540000,
};

static const char *parse(const char *text, const char *field, struct token *token)
{
	return token_parse(&(struct buffer){ (char *)text, strlen(text) }, field, NOW, token);
}

static void the_usual_forms_give_the_value_and_its_life(void **state UNUSED)
{
	static const struct {
		const char *text, *field;
		uint64_t lifetime_ms;
	} cases[] = {
		{ "\xef\xbb\xbf key\r\n" },
		{ "{\"token\": \"key\", \"expires_at\": null}" },
		{ "{\"access_token\": \"key\", \"expires_in\": 10}", NULL, 9000 },
		{ "{\"access_token\": \"key\", \"expires_in\": \"3600\"}", NULL, HOUR_LESS_MARGIN },
		{ "{\"token\": \"key\", \"expires_at\": \"2030-01-01T01:00:00Z\"}", NULL,
		  HOUR_LESS_MARGIN },
		{ "{\"token\": \"key\", \"expiresAt\": 1893459600000}", NULL, HOUR_LESS_MARGIN },
		{ "{\"accessToken\": \"key\", \"expiresOn\": \"2030-01-01 03:00:00.000000\"}", NULL,
		  HOUR_LESS_MARGIN },
		{ "{\"a\": {\"b\": \"key\"}, \"Expiration\": \"2029-12-31T20:00:00.5-05:00\"}",
		  "a.b", HOUR_LESS_MARGIN },
	};

	setenv("TZ", "EAST-2", true);
	FOR_EACH(one, cases) {
		struct token token;

		assert_null(parse(one->text, one->field, &token));
		assert_string_equal(token.value, "key");
		assert_int_equal(token.lifetime_ms, one->lifetime_ms);
		free(token.value);
	}
}

static void anything_else_is_refused_with_its_cause(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{ " \n", "empty" },
		{ "{\"token\": ", "not valid JSON" },
		{ "key", "not valid JSON", "a" },
		{ "{\"secret\": \"key\"}", "field =" },
		{ "{\"token\": \"key\"}", "that field", "a" },
		{ "{\"token\": \"key\", \"expiry\": \"tomorrow\"}", "neither a number nor a date" },
		{ "{\"token\": \"key\", \"expires_at\": 1893455000}", "expired" },
	};

	FOR_EACH(one, cases) {
		struct token token;

		assert_contains(parse((*one)[0], (*one)[2], &token), (*one)[1]);
		free(token.value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_usual_forms_give_the_value_and_its_life),
		TEST(anything_else_is_refused_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
