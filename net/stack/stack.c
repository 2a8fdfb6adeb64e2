/* The stack process sorts the guest's frames, and answers DNS. It has no network of its own. */
#include <net/ethernet.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "net/net.h"
#include "net/stack/tcp.h"
#include "protocol/guest.h"

enum {
	FRAME_BATCH = 64
};

struct stack {
	struct net_policy policy;
	struct dns dns;
	struct tcp *tcp;
	struct channel supervisor;
	int frames_fd;
	uint8_t frame[ETH_HLEN + GUEST_MTU];
};

static const struct jail_call stack_calls[] = {
	JAIL_ALLOW_IF(socket, 0, AF_UNIX),
	JAIL_ALLOW(connect),
	JAIL_ALLOW(accept4),
	JAIL_ALLOW(dup3),
	JAIL_ALLOW(sendto),
	JAIL_ALLOW(sendmsg),
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(shutdown),
	JAIL_ALLOW(getsockname),
	JAIL_ALLOW(getpeername),
	JAIL_ALLOW(getsockopt),
	JAIL_ALLOW(setsockopt),
	JAIL_ALLOW_IF(ioctl, 1, FIONREAD),
	JAIL_END,
};

static void take_dns(struct stack *stack, const struct frame *frame)
{
	uint8_t reply[FRAME_UDP_HEADERS + DNS_REPLY_LIMIT];
	size_t size = dns_answer(&stack->dns, frame->payload, frame->payload_size,
				 reply + FRAME_UDP_HEADERS);

	if (size > 0) {
		frame_write_reply(reply, stack->frame, size);
		write_all(stack->frames_fd, reply, FRAME_UDP_HEADERS + size);
	}
}

static void take_frames(struct stack *stack)
{
	for (int i = 0; i < FRAME_BATCH; i++) {
		ssize_t size =
			recv(stack->frames_fd, stack->frame, sizeof(stack->frame), MSG_DONTWAIT);

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		if (size <= 0)
			_exit(EXIT_SUCCESS); /* the vm process has ended */

		struct frame frame = frame_classify(stack->frame, (size_t)size);

		if (frame.kind == FRAME_ARP || frame.kind == FRAME_TCP)
			tcp_take_frame(stack->tcp, stack->frame, &frame);
		else if (frame.kind == FRAME_DNS)
			take_dns(stack, &frame);
	}
}

static void take_changes(struct stack *stack)
{
	struct message message;

	while (channel_fill(&stack->supervisor))
		while (channel_next(&stack->supervisor, &message))
			net_change_rule(&stack->policy, &message);
}

static void turn(struct stack *stack)
{
	struct pollfd polls[TCP_OTHER_POLLS] = { { stack->frames_fd, POLLIN },
						 { stack->supervisor.fd, POLLIN } };

	tcp_poll(stack->tcp, polls);
	if (polls[1].revents)
		take_changes(stack);
	if (polls[0].revents)
		take_frames(stack);
}

void stack_main(void)
{
	struct stack *stack = xalloc(sizeof(*stack));
	const struct net_settings *settings = net_read_settings(&stack->policy);
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	stack->dns = (struct dns){ .policy = &stack->policy };
	stack->supervisor =
		(struct channel){ .fd = CHILD_REPORT_FD, .limit = sizeof(struct net_rule_change) };
	stack->frames_fd = settings->frames_fd;
	alloc_keep_freed();
	jail_begin(&jail);
	stack->tcp = tcp_create(&stack->dns, settings->frames_fd, settings->link_fd);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ stack_calls, NULL },
				 .memory = NET_MEMORY_LIMIT,
			 });
	for (;;)
		turn(stack);
}
