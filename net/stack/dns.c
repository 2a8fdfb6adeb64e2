#include "net/stack/dns.h"

#include <arpa/nameser.h>

#include "base/log.h"
#include "protocol/guest.h"
#include "protocol/report.h"

enum {
	FLAG_RESPONSE = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_RECURSE = 0x0100,
	FLAG_CAN_RECURSE = 0x0080,
	POINTER = 0xc000,
	TTL_SECONDS = 3600,
};

struct dns_name {
	struct table_link link;
	uint32_t address;
	char text[];
};

struct header {
	uint16_t id, flags, questions, answers, authorities, extras;
};

/* The address follows. */
struct PACKED address_record {
	uint16_t name, type, class;
	uint32_t ttl;
	uint16_t size;
};

struct dns_result {
	uint16_t code;
	uint16_t size; /* of the address, at the end of the next; 0 if there is none */
	struct in6_addr address;
};

struct dns_question {
	char name[HOST_NAME_SIZE]; /* empty if it is not a host name */
	uint16_t type;
	size_t end; /* in the query */
};

static bool read_question(const uint8_t *query, size_t size, struct dns_question *question)
{
	char text[NS_MAXCDNAME + 1];
	size_t at = sizeof(struct header), used = 0;
	bool plain = true;

	while (at < size && query[at] != 0) {
		size_t length = query[at++];

		if (length > NS_MAXLABEL || length > size - at || used + length + 1 >= NS_MAXCDNAME)
			return false;
		plain = plain && !memchr(query + at, '.', length) &&
			!memchr(query + at, '\0', length);
		memcpy(text + used, query + at, length);
		used += length;
		text[used++] = '.';
		at += length;
	}
	text[used] = '\0';
	question->end = at + 1 + NS_QFIXEDSZ;
	if (question->end > size)
		return false;
	question->type = (uint16_t)(query[at + 1] << 8 | query[at + 2]);
	if (!plain || !host_name_normalize(text, question->name))
		question->name[0] = '\0';
	return true;
}

/* Returns 0 when the addresses have run out. */
static uint32_t address_for(struct dns *dns, const char *text)
{
	uint64_t hash = table_hash(&dns->by_name, 0, text);
	size_t count = dns->by_name.count, size = strlen(text) + 1;

	for (struct table_link *link = NULL; (link = table_next(&dns->by_name, link, hash));)
		if (equal(container_of(link, struct dns_name, link)->text, text))
			return container_of(link, struct dns_name, link)->address;
	if (count == DNS_NAME_LIMIT) {
		say_limited(&dns->complaints, "the task has used %d names; it gets no more",
			    DNS_NAME_LIMIT);
		return 0;
	}

	struct dns_name *name = xalloc(sizeof(*name) + size);

	memcpy(name->text, text, size);
	name->address = GUEST_NAMES_BASE + 1 + (uint32_t)count;
	/* Pages that no name reaches are never touched. */
	dns->by_address = dns->by_address ?: xalloc(DNS_NAME_LIMIT * sizeof(struct dns_name *));
	dns->by_address[count] = name;
	table_add(&dns->by_name, &name->link, hash);
	return name->address;
}

const char *dns_name_of(const struct dns *dns, uint32_t address)
{
	uint32_t index = address - GUEST_NAMES_BASE - 1;

	return index < dns->by_name.count ? dns->by_address[index]->text : NULL;
}

static struct dns_result result_of(uint32_t address)
{
	return (struct dns_result){ ns_r_noerror, NS_INADDRSZ, address_from_v4(address) };
}

/* RFC 6761, 6.3. */
static struct dns_result resolve_loopback(const struct dns_question *question)
{
	if (question->type == ns_t_aaaa)
		return (struct dns_result){ ns_r_noerror, NS_IN6ADDRSZ, IN6ADDR_LOOPBACK_INIT };
	return question->type == ns_t_a ? result_of(INADDR_LOOPBACK)
					: (struct dns_result){ ns_r_noerror };
}

static struct dns_result resolve(struct dns *dns, const struct dns_question *question)
{
	if (!*question->name)
		return (struct dns_result){ ns_r_nxdomain };

	struct decision decision = rules_decide_lookup(&dns->policy->rules, question->name);

	if (!verdict_allows(decision.verdict) &&
	    (equal(question->name, "localhost") || ends_with(question->name, ".localhost")))
		return resolve_loopback(question);
	if (decision.verdict == VERDICT_DENIED ||
	    (decision.verdict == VERDICT_UNLISTED && !dns->policy->ask)) {
		if (question->type == ns_t_a || question->type == ns_t_aaaa)
			net_report_refusal(dns->policy, question->name, decision);
		return (struct dns_result){ ns_r_nxdomain };
	}
	if (question->type != ns_t_a)
		return (struct dns_result){ ns_r_noerror };

	uint32_t address = address_for(dns, question->name);

	return address ? result_of(address) : (struct dns_result){ ns_r_servfail };
}

static void report_answer(const struct dns *dns, const struct dns_question *question,
			  const struct dns_result *result)
{
	static const char *const codes[] = {
		[ns_r_noerror] = "NODATA",
		[ns_r_servfail] = "SERVFAIL",
		[ns_r_nxdomain] = "NXDOMAIN",
	};
	AUTO_FREE char *other = xformat("TYPE%u", question->type);
	const char *type = question->type == ns_t_aaaa ? "AAAA" : other;
	char answer[INET6_ADDRSTRLEN];

	address_format(&result->address, answer);
	report_send(dns->policy->report_fd, REPORT_LOOKUP, question->name,
		    question->type == ns_t_a ? "A" : type,
		    result->size ? answer : codes[result->code]);
}

size_t dns_answer(struct dns *dns, const uint8_t *query, size_t size,
		  uint8_t reply[DNS_REPLY_LIMIT])
{
	struct dns_question question;
	struct header header;

	if (!read_question(query, size, &question))
		return 0;
	memcpy(&header, query, sizeof(header));
	if (ntohs(header.flags) & (FLAG_RESPONSE | FLAG_OPCODE) || ntohs(header.questions) != 1)
		return 0;

	const struct dns_result result = resolve(dns, &question);
	struct address_record record = {
		.name = htons(POINTER | sizeof(header)),
		.type = htons(question.type),
		.class = htons(ns_c_in),
		.ttl = htonl(TTL_SECONDS),
		.size = htons(result.size),
	};

	report_answer(dns, &question, &result);
	header.flags = htons(FLAG_RESPONSE | FLAG_CAN_RECURSE |
			     (ntohs(header.flags) & FLAG_RECURSE) | result.code);
	header.answers = htons(result.size ? 1 : 0);
	header.authorities = header.extras = 0;
	memcpy(reply, query, question.end);
	memcpy(reply, &header, sizeof(header));
	memcpy(mempcpy(reply + question.end, &record, sizeof(record)),
	       result.address.s6_addr + sizeof(result.address) - result.size, result.size);
	return question.end + (result.size ? sizeof(record) + result.size : 0);
}

static void free_name(struct table_link *link)
{
	free(container_of(link, struct dns_name, link));
}

void dns_free(struct dns *dns)
{
	table_clear(&dns->by_name, free_name);
	free(dns->by_address);
	dns->by_address = NULL;
}
