#include "policy/proxy.h"
#include "policy/request.h"
#include "policy/settings.h"
#include "tests/unit/support.h"

/* Each of `lines` is "SETTING VALUE". Those that start with ! are the administrator's. */
static void make_policy(struct policy *policy, const char *lines)
{
	AUTO_STRINGS struct strings list = {};

	policy_init(policy);
	strings_add_split(&list, lines, "\n");
	for (size_t i = 0; i < list.count; i++) {
		struct origin origin = { *list.items[i] == '!' ? AUTHOR_ADMINISTRATOR
							       : AUTHOR_USER };
		char *value = list.items[i] + (*list.items[i] == '!');
		const char *name = strsep(&value, " ");

		assert_null(policy_apply(policy, setting_nearest(settings, name), value, &origin));
	}
}

static struct decision decide(const struct policy *policy, const char *name, uint16_t port,
			      const char *method, const char *target)
{
	AUTO_REQUEST_PATH path = {};

	if (target && request_path_parse(target, &path))
		return (struct decision){ VERDICT_DENIED };
	return rules_decide(
		&policy->rules,
		&(struct question){ name, .port = port, .method = method, .path = path.decoded });
}

static bool allows(const struct policy *policy, const char *method, const char *target)
{
	return verdict_allows(decide(policy, "a.test", 443, method, target).verdict);
}

static void the_server_is_sent_the_path_that_was_decided(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{ "/", "/", "" },
		{ "/a/./b/../c?x=/../y", "/a/c?x=/../y", "/a/c" },
		{ "/a/%2E%2e/../../b/.", "/b/", "/b" },
		{ "//a///b//", "//a///b//", "/a/b" },
		{ "/@scope%2fname", "/@scope%2fname", "/@scope/name" },
		{ "/%61/..b/c..%/%zz", "/%61/..b/c..%/%zz", "/a/..b/c..%/%zz" },
	};
	static const char *const refused[] = {
		"/a/..%2fb",	 "/a%2F../b",	"/a/..;/b", "/a\\..\\b",
		"/%252e%252e/b", "/a%5c..%5cb", "/a%00",    "/a#b",
		"/a b",		 "a",		"*"
	};

	FOR_EACH(triple, cases) {
		AUTO_REQUEST_PATH path;

		assert_null(request_path_parse((*triple)[0], &path));
		assert_string_equal(path.sent, (*triple)[1]);
		assert_string_equal(path.decoded, (*triple)[2]);
	}
	FOR_EACH(target, refused) {
		AUTO_REQUEST_PATH path;

		assert_non_null(request_path_parse(*target, &path));
	}
}

static void a_star_stays_in_its_segment_and_two_do_not(void **state UNUSED)
{
	AUTO_POLICY policy;

	make_policy(&policy,
		    "allow get a.test/one/*, POST|PUT https://a.test/all/**, * a.test/%2a/[x]");
	assert_true(allows(&policy, "GET", "/one/x") && allows(&policy, "HEAD", "/one/x/?q"));
	assert_false(allows(&policy, "GET", "/one") || allows(&policy, "GET", "/one/x/y"));
	assert_false(allows(&policy, "GET", "/one/x%2fy") || allows(&policy, "GET", "/ONE/x"));
	assert_false(allows(&policy, "POST", "/one/x") || allows(&policy, "GET", "/all"));
	assert_true(allows(&policy, "PUT", "/all") && allows(&policy, "POST", "/all/x/y"));
	assert_false(allows(&policy, "PUT", "/allx"));
	assert_true(allows(&policy, "DELETE", "/*/[x]"));
	assert_false(allows(&policy, "DELETE", "/y/[x]") || allows(&policy, "DELETE", "/*/x"));
}

static void a_denied_path_is_denied_in_every_spelling(void **state UNUSED)
{
	static const char *const steps[] = { "/",     "//",  "/./", "/x/../",
					     "/%2e/", "%2f", "\\",  ";p=1/" };
	static const char *const letters[][3] = { { "a", "A", "%61" }, { "b", "B", "%42" } };
	uint64_t seed = 1;
	AUTO_POLICY policy;

	make_policy(&policy, "allow a.test\ndeny * a.test/a/b/");
	assert_true(allows(&policy, "GET", "/a/c"));
	for (int i = 0; i < 2000; i++) {
		AUTO_FREE char *target = xformat("/%s%s%s%s", letters[0][random_below(&seed, 3)],
						 steps[random_below(&seed, ARRAY_SIZE(steps))],
						 letters[1][random_below(&seed, 3)],
						 steps[random_below(&seed, ARRAY_SIZE(steps))]);

		if (allows(&policy, "GET", target))
			fail_msg("%s was allowed", target);
	}
}

static void only_a_rule_on_requests_or_a_secret_leads_to_interception(void **state UNUSED)
{
	AUTO_POLICY policy;

	make_policy(&policy, "allow whole.test, GET whole.test/x, GET part.test, deny.test, "
			     "deny.test:22, key.test\n"
			     "deny POST deny.test\nsecret KEY@key.test");
	assert_false(decide(&policy, "whole.test", 443, NULL, NULL).inspect);
	assert_true(decide(&policy, "part.test", 443, NULL, NULL).inspect);
	assert_true(decide(&policy, "deny.test", 443, NULL, NULL).inspect);
	assert_false(decide(&policy, "deny.test", 22, NULL, NULL).inspect);
	assert_true(decide(&policy, "key.test", 443, NULL, NULL).inspect);
	assert_true(decide(&policy, "key.test", 80, NULL, NULL).inspect);
}

static void a_secret_does_not_widen_the_requests_that_are_allowed(void **state UNUSED)
{
	AUTO_POLICY alone;
	AUTO_POLICY narrowed;

	make_policy(&alone, "secret KEY@a.test");
	make_policy(&narrowed, "secret KEY@a.test\nallow GET a.test/repos/");
	assert_true(allows(&alone, "POST", "/gists"));
	assert_int_equal(decide(&alone, "a.test", 80, NULL, NULL).verdict, VERDICT_UNLISTED);
	assert_true(allows(&narrowed, "GET", "/repos/x"));
	assert_false(allows(&narrowed, "POST", "/gists"));
	narrowed.rules.items[1].action = RULE_REMOVED;
	assert_false(allows(&narrowed, "POST", "/gists") || allows(&narrowed, "GET", "/repos/x"));
}

static void only_an_owner_and_a_repository_on_github_match_in_any_case(void **state UNUSED)
{
	static const struct {
		const char *host, *path;
		bool allowed;
	} cases[] = {
		{ "github.com", "/Acme/SHOP.git/info/refs", true },
		{ "github.com", "/Acme/Shop2.git/info/refs", false },
		{ "github.com", "/Acme/%C5%BFhop.git/info/refs", false },
		{ "api.github.com", "/repos/ACME/shop/branches/Main", true },
		{ "api.github.com", "/repos/ACME/shop/branches/main", false },
		{ "a.test", "/acme/shop/x", true },
		{ "a.test", "/Acme/shop/x", false },
	};
	AUTO_POLICY policy;

	make_policy(&policy, "secret A@github.com/acme/shop\nsecret B@a.test/acme/shop\n"
			     "allow GET api.github.com/repos/acme/Shop/branches/Main");
	FOR_EACH(item, cases)
		if (verdict_allows(decide(&policy, item->host, 443, "GET", item->path).verdict) !=
		    item->allowed)
			fail_msg("misjudged %s%s", item->host, item->path);
}

static void the_strongest_tier_decides_and_is_named(void **state UNUSED)
{
	static const struct {
		const char *name, *method, *rule;
		enum verdict verdict;
	} cases[] = {
		{ "both.corp.test", "GET", "both.corp.test:443", VERDICT_DENIED },
		{ "outside.test", "GET", "*.corp.test", VERDICT_DENIED },
		{ "mirror.test", "PUT", "*.corp.test", VERDICT_DENIED },
		{ "user.corp.test", "GET", "user.corp.test", VERDICT_DENIED },
		{ "mirror.test", "GET", "mirror.test", VERDICT_SPELLED },
		{ "a.b.corp.test", "GET", "*.b.corp.test", VERDICT_COVERED },
		{ "c.corp.test", "GET", NULL, VERDICT_UNLISTED },
	};
	AUTO_POLICY policy;

	make_policy(&policy, "deny both.corp.test, user.corp.test\n!deny both.corp.test:443\n"
			     "!allow-only *.corp.test, GET mirror.test\n"
			     "allow outside.test, mirror.test, user.corp.test, *.b.corp.test");
	FOR_EACH(one, cases) {
		struct question question = { one->name, .port = 443, .method = one->method,
					     .path = "/x" };
		struct decision decision = rules_decide(&policy.rules, &question);
		AUTO_FREE char *rule = decision.rule ? rule_format(decision.rule) : NULL;

		assert_int_equal(decision.verdict, one->verdict);
		assert_string_equal(rule ?: "", one->rule ?: "");
		question.approved = true;
		assert_int_equal(verdict_allows(rules_decide(&policy.rules, &question).verdict),
				 one->verdict != VERDICT_DENIED);
	}
}

static void a_rule_reads_back_as_it_is_shown(void **state UNUSED)
{
	static const char *const texts[] = { "*.a.test:22",	 "10.0.0.0/8:25",
					     "[2001:db8::1]:22", "2001:db8::/32",
					     "2001:db8::/32:25", "GET|PUT a.test:8443/x%20y/**" };
	struct rule rule;

	FOR_EACH(text, texts) {
		assert_null(rule_parse(*text, RULE_ALLOW, &rule));

		AUTO_FREE char *shown = rule_format(&rule);

		assert_string_equal(shown, *text);
	}
}

static void no_proxy_covers_domains_ports_and_ranges(void **state UNUSED)
{
	struct proxies proxies = {
		.exceptions = "A.test, .b.test *.c.test,d.test:8443,10.0.0.0/8,::1,<local>"
	};
	static const char *const direct[] = { "a.test",	  "x.a.test", "b.test",
					      "x.c.test", "10.1.2.3", "::1" };
	static const char *const proxied[] = { "xa.test", "d.test", "11.1.2.3" };

	assert_null(proxy_parse("HTTP://u:p%40s@s@Proxy.test:3128/", &proxies.other));
	assert_string_equal(proxies.other.host, "proxy.test");
	assert_string_equal(proxies.other.authorization, "Basic dTpwQHNAcw==");
	FOR_EACH(host, direct)
		assert_null(proxies_choose(&proxies, *host, 443));
	FOR_EACH(host, proxied)
		assert_non_null(proxies_choose(&proxies, *host, 443));
	assert_null(proxies_choose(&proxies, "d.test", 8443));
	assert_null(proxies_choose(&proxies, "xa.test", 80));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_server_is_sent_the_path_that_was_decided),
		TEST(a_star_stays_in_its_segment_and_two_do_not),
		TEST(a_denied_path_is_denied_in_every_spelling),
		TEST(only_a_rule_on_requests_or_a_secret_leads_to_interception),
		TEST(a_secret_does_not_widen_the_requests_that_are_allowed),
		TEST(only_an_owner_and_a_repository_on_github_match_in_any_case),
		TEST(the_strongest_tier_decides_and_is_named),
		TEST(a_rule_reads_back_as_it_is_shown),
		TEST(no_proxy_covers_domains_ports_and_ranges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
