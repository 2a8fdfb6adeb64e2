#include "policy/network.h"
#include "tests/unit/support.h"

static void free_rules(struct rules *rules)
{
	free(rules->items);
}

#define RULES(allow, deny) CLEANUP(free_rules) struct rules rules = make_rules(allow, deny)

static struct rules make_rules(const char *allow, const char *deny)
{
	struct rules rules = {};
	struct rule rule;

	for (enum rule_action action = RULE_ALLOW; action <= RULE_DENY; action++) {
		AUTO_STRINGS struct strings items = {};

		strings_add_split(&items, action == RULE_ALLOW ? allow : deny, " ");
		for (size_t i = 0; i < items.count; i++) {
			assert_null(rule_parse(items.items[i], action, &rule));
			assert_true(rules_add(&rules, &rule));
		}
	}
	return rules;
}

static enum verdict on_name(const struct rules *rules, const char *name, uint16_t port)
{
	return rules_decide(rules, &(struct question){ name, .port = port }).verdict;
}

static enum verdict on_address(const struct rules *rules, const char *text, uint16_t port)
{
	struct in6_addr address;

	assert_true(address_parse(text, &address));
	return rules_decide(rules, &(struct question){ .address = address, .port = port }).verdict;
}

static bool may_connect(const struct rules *rules, enum verdict host, const char *text)
{
	struct in6_addr address;

	assert_true(address_parse(text, &address));
	return verdict_allows(
		rules_decide_connect(rules, host, &address, 443, address_scope(&address)).verdict);
}

static void a_rule_without_a_port_allows_the_web_ports(void **state UNUSED)
{
	RULES("Example.COM. git.test:22", "");

	assert_int_equal(on_name(&rules, "example.com", 80), VERDICT_SPELLED);
	assert_int_equal(on_name(&rules, "example.com", 443), VERDICT_SPELLED);
	assert_int_equal(on_name(&rules, "example.com", 22), VERDICT_UNLISTED);
	assert_int_equal(on_name(&rules, "www.example.com", 443), VERDICT_UNLISTED);
	assert_int_equal(on_name(&rules, "git.test", 22), VERDICT_SPELLED);
	assert_int_equal(on_name(&rules, "git.test", 443), VERDICT_UNLISTED);
	assert_true(verdict_allows(rules_decide_lookup(&rules, "git.test").verdict));
}

static void a_wildcard_covers_subdomains_only(void **state UNUSED)
{
	RULES("*.example.com", "");

	assert_int_equal(on_name(&rules, "a.b.example.com", 443), VERDICT_COVERED);
	assert_int_equal(on_name(&rules, "example.com", 443), VERDICT_UNLISTED);
	assert_int_equal(on_name(&rules, "badexample.com", 443), VERDICT_UNLISTED);
	assert_int_equal(on_name(&rules, "a.example.com.evil.test", 443), VERDICT_UNLISTED);
}

static void a_deny_beats_every_allow_on_every_port(void **state UNUSED)
{
	RULES("a.test:22 b.test 10.0.0.0/8:22", "a.test b.test:80 10.1.0.0/17");

	assert_int_equal(on_name(&rules, "a.test", 22), VERDICT_DENIED);
	assert_int_equal(rules_decide_lookup(&rules, "a.test").verdict, VERDICT_DENIED);
	assert_int_equal(on_name(&rules, "b.test", 80), VERDICT_DENIED);
	assert_int_equal(rules_decide_lookup(&rules, "b.test").verdict, VERDICT_SPELLED);
	assert_int_equal(on_address(&rules, "10.1.127.255", 22), VERDICT_DENIED);
	assert_int_equal(on_address(&rules, "::ffff:10.1.0.1", 22), VERDICT_DENIED);
	assert_int_equal(on_address(&rules, "10.1.128.0", 22), VERDICT_COVERED);
}

static void ipv6_rules_are_read_and_do_not_cover_ipv4(void **state UNUSED)
{
	RULES("[2001:db8::1]:22 2001:db8:1::/48:25 ::/0", "");

	assert_int_equal(on_address(&rules, "2001:db8::1", 22), VERDICT_SPELLED);
	assert_int_equal(on_address(&rules, "2001:db8:1::9", 25), VERDICT_COVERED);
	assert_int_equal(on_address(&rules, "2001:db8:2::9", 443), VERDICT_COVERED);
	assert_int_equal(on_address(&rules, "192.0.2.1", 443), VERDICT_UNLISTED);
}

static void the_host_is_reached_only_by_a_rule_that_spells_its_address(void **state UNUSED)
{
	static const char *const addresses[] = {
		"127.0.0.1",	    "127.9.9.9",	  "0.0.0.0",	 "::",	    "::1",
		"::ffff:127.0.0.1", "64:ff9b::127.0.0.1", "169.254.1.1", "fe80::1", "224.0.0.1",
		"255.255.255.255",
	};
	RULES("0.0.0.0/0 ::/0 127.0.0.5", "");

	FOR_EACH(address, addresses)
		assert_false(may_connect(&rules, VERDICT_SPELLED, *address));
	assert_true(may_connect(&rules, VERDICT_COVERED, "127.0.0.5"));
}

static void the_lan_is_reached_by_an_exact_name_or_an_address_rule(void **state UNUSED)
{
	RULES("192.168.7.0/24", "203.0.113.0/24");

	assert_true(may_connect(&rules, VERDICT_SPELLED, "10.1.2.3"));
	assert_false(may_connect(&rules, VERDICT_COVERED, "10.1.2.3"));
	assert_false(may_connect(&rules, VERDICT_COVERED, "fd12::1"));
	assert_true(may_connect(&rules, VERDICT_COVERED, "192.168.7.1"));
	assert_true(may_connect(&rules, VERDICT_COVERED, "192.0.2.1"));
	assert_false(may_connect(&rules, VERDICT_SPELLED, "203.0.113.1"));
}

static void a_malformed_rule_is_refused_with_its_cause(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "https://a.test", "not a URL" },
		{ "a.test/path", "not a path" },
		{ "a.test b.test", "commas" },
		{ "a.test:0", "port" },
		{ "a.test:65536", "port" },
		{ "a.test:", "port" },
		{ "*", "wildcard" },
		{ "a.*.test", "wildcard" },
		{ "10.0.0.0/33", "prefix" },
		{ "b\xc3\xbc.test", "xn--" },
		{ "[::1", "IPv6" },
		{ "a..test", "HOST" },
		{ ".test", "HOST" },
		{ "127.1", "HOST" },
		{ "0x7f000001", "HOST" },
		{ "1.2.3.256", "HOST" },
		{ ":80", "HOST" },
		{ "", "HOST" },
		{ "GET", "GET|POST" },
		{ "PSOT a.test/", "method" },
		{ "GET a.test/x?y=1", "query" },
		{ "GET a.test/x/../y", "without" },
		{ "GET a.test/x**", "whole segments" },
		{ "GET a.test/x y", "%20" },
		{ "GET 10.0.0.1/x", "needs a name" },
	};
	struct rule rule;

	FOR_EACH(pair, cases)
		assert_contains(rule_parse((*pair)[0], RULE_ALLOW, &rule), (*pair)[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_rule_without_a_port_allows_the_web_ports),
		TEST(a_wildcard_covers_subdomains_only),
		TEST(a_deny_beats_every_allow_on_every_port),
		TEST(ipv6_rules_are_read_and_do_not_cover_ipv4),
		TEST(the_host_is_reached_only_by_a_rule_that_spells_its_address),
		TEST(the_lan_is_reached_by_an_exact_name_or_an_address_rule),
		TEST(a_malformed_rule_is_refused_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
