#include "cli/services.h"

#include <netinet/tcp.h>
#include <sys/resource.h>

#include "base/guest.h"
#include "base/io.h"
#include "base/log.h"
#include "base/pump.h"
#include "base/thread.h"
#include "cli/lend.h"
#include "cli/ssh/agent.h"

enum {
	BACKLOG_LIMIT = 1 * MIB /* of messages that the guest does not read */
};

struct job {
	struct services *services;
	uint32_t service;
	int guest_fd;
	int other_fd; /* the client of a published port, or else for reports */
};

static int publish(const struct publication *publication, struct audit *audit)
{
	struct sockaddr_in address = { AF_INET,
				       htons(publication->host_port),
				       { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) < 0)
		die("cannot publish on 127.0.0.1:%u: %m; choose another host port, or 0 for a free "
		    "one",
		    publication->host_port);

	AUTO_FREE char *host = xformat("%u", ntohs(address.sin_port));
	AUTO_FREE char *guest = xformat("%u", publication->guest_port);

	audit_note(audit, REPORT_PUBLISHED, host, guest);
	if (!audit->policy->quiet || !publication->host_port)
		say("the guest's port %s is published at 127.0.0.1:%s", guest, host);
	return fd;
}

void services_open(struct services *services, struct audit *audit, const struct sharing *sharing)
{
	const struct policy *policy = audit->policy;
	struct rlimit files;

	services->policy = policy;
	services->sharing = sharing;
	services->last_stream = GUEST_STREAM_FIRST;
	FOR_EACH(reports, services->reports)
		*reports = (struct channel){ .fd = -1, .closed = true };
	for (size_t i = 0; i < policy->publication_count; i++)
		services->listeners[i] = publish(&policy->publications[i], audit);
	/* A forwarded connection takes six descriptors. */
	if (policy->publication_count > 0 && getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static void *run_job(void *argument)
{
	AUTO_FREE struct job *job = argument;
	struct services *services = job->services;

	if (job->service == GUEST_SERVICE_AGENT) {
		ssh_agent_serve(&services->ssh, job->guest_fd, job->other_fd);
	} else if (job->service == GUEST_SERVICE_READ) {
		lend_serve(services->policy, services->sharing, job->guest_fd, job->other_fd);
	} else {
		pump_join(job->guest_fd, job->other_fd);
		services->forward_count--;
	}
	close(job->guest_fd);
	close(job->other_fd);
	return NULL;
}

static void start_job(struct job job)
{
	thread_start(run_job, memcpy(xalloc(sizeof(job)), &job, sizeof(job)));
}

static bool is_offered(const struct services *services, uint32_t service)
{
	return (service == GUEST_SERVICE_AGENT && services->ssh.socket) ||
	       (service == GUEST_SERVICE_READ && services->policy->ask);
}

static void take_stream(struct services *services)
{
	int fds[PASSED_FD_LIMIT], pair[2];
	uint32_t service;
	ssize_t size = receive_with_fds(services->link_fd, &service, sizeof(service), fds);

	if (size == 0 || (size < 0 && errno != EAGAIN))
		close_fd(&services->link_fd);
	FOR_EACH(reports, services->reports) {
		if (size != sizeof(service) || fds[0] < 0 || !is_offered(services, service) ||
		    reports->fd >= 0 ||
		    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
			continue;
		*reports = (struct channel){ .fd = pair[0], .limit = REPORT_SIZE_LIMIT };
		start_job((struct job){ services, service, take_fd(&fds[0]), pair[1] });
	}
	close_passed_fds(fds);
}

/* The vm process gets a Unix stream and not the client's socket, which belongs to the host's
 * network. */
static void forward(struct services *services, size_t index, struct channel *guest)
{
	AUTO_CLOSE int client = accept4(services->listeners[index], NULL, NULL, SOCK_CLOEXEC);
	struct guest_forward request = { .port = services->policy->publications[index].guest_port };
	int pair[2];

	if (client < 0 || services->forward_count >= FORWARD_LIMIT ||
	    guest->output.size > BACKLOG_LIMIT ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return;

	AUTO_CLOSE int ours = pair[0], theirs = pair[1];

	request.stream = services->last_stream =
		services->last_stream < INT32_MAX ? services->last_stream + 1 : GUEST_STREAM_FIRST;
	if (!send_with_fd(services->link_fd, &request.stream, sizeof(request.stream), theirs))
		return;
	channel_put(guest, GUEST_FORWARD, &request, sizeof(request));
	services->forward_count++;
	start_job((struct job){ services, request.stream, take_fd(&ours), take_fd(&client) });
}

void services_watch(const struct services *services, struct loop *loop, const struct channel *guest)
{
	loop_watch(loop, services->link_fd);
	for (size_t i = 0; guest && i < services->policy->publication_count; i++)
		loop_watch(loop, services->listeners[i]);
	FOR_EACH(reports, services->reports)
		loop_watch_channel(loop, reports);
}

void services_turn(struct services *services, const struct loop *loop, struct channel *guest)
{
	FOR_EACH(reports, services->reports)
		if (reports->closed)
			channel_close(reports);
	if (loop_is_ready(loop, services->link_fd))
		take_stream(services);
	for (size_t i = 0; guest && i < services->policy->publication_count; i++)
		if (loop_is_ready(loop, services->listeners[i]))
			forward(services, i, guest);
}
