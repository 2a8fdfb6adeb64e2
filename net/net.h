/* The two network processes, and what passes between them. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"
#include "policy/proxy.h"

/*
 * For each of the two, and above what the limits on connections allow. libslirp keeps any number of
 * segments that come out of order, so only this stops a guest that sends those.
 */
#define NET_MEMORY_LIMIT (1280 * MIB)

struct net_settings {
	int frames_fd; /* the stack's: Ethernet frames to and from the vm process */
	int link_fd;   /* between the two */
	int terms_fd;  /* the gateway's: a file that holds struct gateway_terms */
	bool ask;
	size_t rule_count;
	struct rule rules[];
};

/* What the stack is not told. */
struct gateway_terms {
	struct proxies proxies;
	struct endpoint resolvers[RESOLVER_LIMIT];
	size_t resolver_count;
	uint64_t send_limit; /* 0: none */
	struct secret_terms secrets[SECRET_LIMIT];
	char authorities[]; /* to verify servers with, as PEM; after its NUL, the policy's formats
			     */
};

/*
 * From the stack to the gateway, with a Unix stream that carries the connection's bytes. A Unix
 * stream cannot be reset, so before the gateway closes one that was cut it sends the ticket back.
 */
struct net_destination {
	char host[HOST_NAME_SIZE]; /* a name or an address */
	uint16_t port;
	uint64_t ticket;
};

/* From the supervisor: a new rule, or one that takes the place of another. */
struct net_rule_change {
	size_t index;
	struct rule rule;
};

/* What either process decides by. */
struct net_policy {
	struct rules rules;
	bool ask;
	int report_fd;
};

/* These run in a child made by spawn_child. */
void stack_main(void) NORETURN;
void gateway_main(void) NORETURN;

/* In either child: its settings, and the policy within them. */
struct net_settings *net_read_settings(struct net_policy *policy);

/* Applies an ANSWER_RULE, and says whether the message was one. No rule moves in memory. */
bool net_change_rule(struct net_policy *policy, const struct message *message);

/* False if the destination is malformed. `question` points into it. */
bool net_make_question(const struct net_destination *destination, struct question *question);

/* Whether a connection is allowed, or the user may be asked. Reports it if neither. */
bool net_admits(const struct net_policy *policy, const struct net_destination *destination);

/* A rule, or NULL, as a report refers to it. */
struct rule_reference {
	char text[12];
};

struct rule_reference net_refer(const struct net_policy *policy, const struct rule *rule);

/* Reports a decision against HOST[:PORT]. */
void net_report_refusal(const struct net_policy *policy, const char *subject,
			struct decision decision);
