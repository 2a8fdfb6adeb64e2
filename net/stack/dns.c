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

struct PACKED address_record {
	uint16_t name, type, class;
	uint32_t ttl;
	uint16_t size;
	uint32_t address;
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

/* Returns the response code, and sets `*address` if there is an answer. */
static uint16_t resolve(struct dns *dns, const struct dns_question *question, uint32_t *address)
{
	if (!*question->name)
		return ns_r_nxdomain;

	struct decision decision = rules_decide_lookup(&dns->policy->rules, question->name);

	if (decision.verdict == VERDICT_DENIED ||
	    (decision.verdict == VERDICT_UNLISTED && !dns->policy->ask)) {
		if (question->type == ns_t_a || question->type == ns_t_aaaa)
			net_report_refusal(dns->policy, question->name, decision);
		return ns_r_nxdomain;
	}
	if (question->type != ns_t_a)
		return ns_r_noerror;
	*address = address_for(dns, question->name);
	return *address ? ns_r_noerror : ns_r_servfail;
}

static void report_answer(const struct dns *dns, const struct dns_question *question, uint16_t code,
			  uint32_t address)
{
	static const char *const codes[] = {
		[ns_r_noerror] = "NODATA",
		[ns_r_servfail] = "SERVFAIL",
		[ns_r_nxdomain] = "NXDOMAIN",
	};
	AUTO_FREE char *other = xformat("TYPE%u", question->type);
	const char *type = question->type == ns_t_aaaa ? "AAAA" : other;
	struct in6_addr mapped = address_from_v4(address);
	char answer[INET6_ADDRSTRLEN];

	address_format(&mapped, answer);
	report_send(dns->policy->report_fd, REPORT_LOOKUP, question->name,
		    question->type == ns_t_a ? "A" : type, address ? answer : codes[code]);
}

size_t dns_answer(struct dns *dns, const uint8_t *query, size_t size,
		  uint8_t reply[DNS_REPLY_LIMIT])
{
	struct dns_question question;
	struct header header;
	uint32_t address = 0;

	if (!read_question(query, size, &question))
		return 0;
	memcpy(&header, query, sizeof(header));
	if (ntohs(header.flags) & (FLAG_RESPONSE | FLAG_OPCODE) || ntohs(header.questions) != 1)
		return 0;

	uint16_t code = resolve(dns, &question, &address);
	struct address_record record = {
		.name = htons(POINTER | sizeof(header)),
		.type = htons(ns_t_a),
		.class = htons(ns_c_in),
		.ttl = htonl(TTL_SECONDS),
		.size = htons(sizeof(address)),
		.address = htonl(address),
	};

	report_answer(dns, &question, code, address);
	header.flags = htons(FLAG_RESPONSE | FLAG_CAN_RECURSE |
			     (ntohs(header.flags) & FLAG_RECURSE) | code);
	header.answers = htons(address ? 1 : 0);
	header.authorities = header.extras = 0;
	memcpy(reply, query, question.end);
	memcpy(reply, &header, sizeof(header));
	memcpy(reply + question.end, &record, sizeof(record));
	return question.end + (address ? sizeof(record) : 0);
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
