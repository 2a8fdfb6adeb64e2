/*
 * Turns the guest's TCP into byte streams for the gateway, with libslirp.
 *
 * libslirp has no hook for outbound connections. Restricted, and with a zero netmask, it resets
 * every connection but those that it has a forwarding rule for. So when a SYN is allowed, a rule is
 * first added that leads to a Unix socket inside the jail. libslirp connects to that while it takes
 * in the frame that completes the handshake, so it is known whose connection is then accepted. The
 * accepted end is passed to the gateway, and the bytes flow directly. One for the name server
 * stays.
 *
 * libslirp resets a connection only when a read fails, and then drops what it has yet to send. So
 * the read of a stream that the gateway has cut is made to fail once the guest has all its bytes.
 */
#pragma once

#include <poll.h>

#include "net/stack/dns.h"
#include "net/stack/frame.h"

#define TCP_SOCKET_PATH "gateway.sock"

enum {
	TCP_OTHER_POLLS = 2
};

/* Makes TCP_SOCKET_PATH in the working directory. The names and the rules are those of `dns`. */
struct tcp *tcp_create(struct dns *dns, int frames_fd, int link_fd);
void tcp_destroy(struct tcp *tcp);

/* A FRAME_ARP or a FRAME_TCP. */
void tcp_take_frame(struct tcp *tcp, const uint8_t *data, const struct frame *frame);

/* Waits for its streams, its timers or one of the others, and then serves its own. */
void tcp_poll(struct tcp *tcp, struct pollfd others[TCP_OTHER_POLLS]);
