/* Joining sockets in the guest to streams from the host. Each pair gets a process of its own. */
#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <linux/vm_sockets.h>

#include "base/io.h"
#include "base/log.h"
#include "base/pump.h"
#include "base/text.h"
#include "guest-init/init.h"

int host_connect(uint32_t port)
{
	const struct sockaddr_vm address = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_HOST,
		.svm_port = GUEST_PORT_BASE + port,
	};
	/* The default of two seconds is too short on a busy host. The host has its own limit. */
	const struct timeval patience = { .tv_sec = 3600 };
	int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof(patience)) <
		    0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		die("cannot connect to the host: %m");
	return fd;
}

static int try_connect(const void *address, socklen_t size)
{
	AUTO_CLOSE int fd = socket(*(const sa_family_t *)address, SOCK_STREAM, 0);

	return connect(fd, address, size) == 0 ? take_fd(&fd) : -1;
}

/* A server that listens on "localhost" may have either family. */
static int connect_to_server(uint16_t port)
{
	const struct sockaddr_in loopback = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	const struct sockaddr_in own = { AF_INET, htons(port), { htonl(GUEST_ADDRESS) } };
	const struct sockaddr_in6 loopback6 = { AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT };
	int fd = try_connect(&loopback, sizeof(loopback));

	if (fd < 0)
		fd = try_connect(&loopback6, sizeof(loopback6));
	return fd < 0 ? try_connect(&own, sizeof(own)) : fd;
}

void forward_to_server(const struct guest_forward *forward)
{
	if (fork() != 0)
		return;
	close_range(3, ~0U, 0);

	int host = host_connect(forward->stream),
	    server = connect_to_server((uint16_t)forward->port);

	if (server >= 0)
		pump_join(host, server);
	_exit(EXIT_SUCCESS);
}

int forward_main(int argc, char **argv)
{
	uint64_t port;
	int server = argc == 2 && text_to_number(argv[1], UINT16_MAX, &port)
			     ? connect_to_server((uint16_t)port)
			     : -1;
	const char *line =
		server < 0 ? "{\"status\":502,\"message\":\"nothing listens on that port\"}\n"
			   : "{}\n";
	static struct pump up, down;

	if (!write_all(STDOUT_FILENO, line, strlen(line)) || server < 0)
		return EXIT_FAILURE;
	up = (struct pump){ STDIN_FILENO, dup(server) };
	down = (struct pump){ server, STDOUT_FILENO };
	set_nonblocking(STDIN_FILENO);
	set_nonblocking(STDOUT_FILENO);
	set_nonblocking(server);
	while (down.from >= 0) {
		poll((struct pollfd[]){ pump_poll(&up), pump_poll(&down) }, 2, -1);
		pump_move(&up);
		pump_move(&down);
	}
	return EXIT_SUCCESS;
}

int forward_open_ssh_agent(const struct task *task)
{
	const struct sockaddr_un address = { AF_UNIX, GUEST_SSH_AGENT_SOCKET };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, 64) < 0 ||
	    chown(GUEST_SSH_AGENT_SOCKET, task->start.uid, task->start.gid) < 0)
		die("cannot listen on " GUEST_SSH_AGENT_SOCKET ": %m");
	return fd;
}

void forward_to_ssh_agent(int listener)
{
	AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (client < 0 || fork() != 0)
		return;
	dup2(client, STDIN_FILENO);
	close_range(3, ~0U, 0);
	pump_join(STDIN_FILENO, host_connect(GUEST_SERVICE_SSH_AGENT));
	_exit(EXIT_SUCCESS);
}
