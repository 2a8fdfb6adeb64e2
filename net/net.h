/* The two network processes, and what passes between them. */
#pragma once

#include "policy/network.h"

struct net_settings {
	int frames_fd; /* the stack's: Ethernet frames to and from the vm process */
	int link_fd;   /* between the two; -1 for a stack with no gateway */
	size_t rule_count;
	struct rule rules[];
};

/* From the stack to the gateway, with a Unix stream that carries the connection's bytes. */
struct net_destination {
	char host[HOST_NAME_SIZE]; /* a name or an address */
	uint16_t port;
};

/* These run in a child made by spawn_child. */
void stack_main(void) NORETURN;
void gateway_main(void) NORETURN;

/* In either child: its settings, and the rules within them. */
struct net_settings *net_read_settings(struct rules *rules);

/* The verdict on a destination. Reports it if that is a refusal. */
enum verdict net_decide(const struct rules *rules, const struct net_destination *destination,
			int report_fd);
