/* The filter between the guest's frames and libslirp. */
#pragma once

#include "base/util.h"

enum frame_kind {
	FRAME_DROP,
	FRAME_ARP,
	FRAME_TCP, /* unfragmented IPv4, with no IP options and no urgent flag */
	FRAME_DNS, /* UDP to port 53 of any address; never for libslirp */
};

struct frame {
	enum frame_kind kind;
	size_t size;	  /* without padding */
	uint32_t address; /* of the destination, in host byte order */
	uint16_t port;
	bool opens;		/* TCP: it has the SYN flag */
	const uint8_t *payload; /* DNS: the query */
	size_t payload_size;
};

enum {
	FRAME_UDP_HEADERS = 14 + 20 + 8
};

struct frame frame_classify(const uint8_t *data, size_t size);

/* Writes FRAME_UDP_HEADERS bytes that answer `request`, a FRAME_DNS, with `payload_size` more. */
void frame_write_reply(uint8_t *reply, const uint8_t *request, size_t payload_size);
