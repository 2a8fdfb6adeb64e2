#include "supervisor/services.h"

#include <netinet/tcp.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/log.h"
#include "base/pump.h"
#include "base/thread.h"
#include "protocol/guest.h"
#include "supervisor/outside_read.h"
#include "supervisor/ssh/filter.h"

enum {
	BACKLOG_LIMIT = 1 * MIB /* of messages that the guest does not read */
};

struct job {
	struct services *services;
	uint32_t service;
	int guest_fd;
	int other_fd; /* the client of a published port, or else for reports */
};

static int listen_on_loopback(uint16_t *port)
{
	struct sockaddr_in address = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) } };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) < 0)
		return -1;
	*port = ntohs(address.sin_port);
	return take_fd(&fd);
}

bool services_publish(struct services *services, struct audit *audit,
		      struct publication publication, char **text)
{
	struct port *port = NULL;
	struct rlimit files;

	FOR_EACH(candidate, services->ports)
		port = port || candidate->listener >= 0 ? port : candidate;
	errno = EMFILE;
	if (port)
		port->listener = listen_on_loopback(&publication.host_port);
	if (!port || port->listener < 0) {
		*text = xformat("cannot publish on 127.0.0.1:%u: %m; choose another host port, or "
				"0 for a free one",
				publication.host_port);
		return false;
	}

	AUTO_FREE char *host = xformat("%u", publication.host_port),
		       *guest = xformat("%u", publication.guest_port);

	port->publication = publication;
	audit_note(audit, REPORT_PUBLISHED, host, guest);
	*text = xformat("the guest's port %s is published at 127.0.0.1:%s", guest, host);
	/* A forwarded connection takes six descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return true;
}

struct port *services_find_port(struct services *services, uint16_t host_port)
{
	FOR_EACH(port, services->ports)
		if (port->listener >= 0 && port->publication.host_port == host_port)
			return port;
	return NULL;
}

void services_unpublish(struct port *port, struct audit *audit)
{
	AUTO_FREE char *number = xformat("%u", port->publication.host_port);

	close_fd(&port->listener);
	audit_note(audit, REPORT_UPDATE, "unpublish", number);
}

void services_open(struct services *services, struct audit *audit, const struct sharing *sharing)
{
	const struct policy *policy = audit->policy;

	services->policy = *policy;
	services->policy.entries = xresize(NULL, policy->entry_count + 1, sizeof(struct entry));
	for (size_t i = 0; i < policy->entry_count; i++)
		services->policy.entries[i] = policy->entries[i];
	services->policy.rules = (struct rules){};
	services->sharing = sharing;
	FOR_EACH(reports, services->reports)
		*reports = (struct channel){ .fd = -1, .closed = true };
	FOR_EACH(port, services->ports)
		port->listener = -1;
	for (size_t i = 0; i < policy->publication_count; i++) {
		AUTO_FREE char *text = NULL;

		if (!services_publish(services, audit, policy->publications[i], &text))
			die("%s", text);
		if (!policy->quiet || !policy->publications[i].host_port)
			say("%s", text);
	}
}

static int offer_stream(const struct services *services, uint32_t stream)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;

	AUTO_CLOSE int ours = pair[0], theirs = pair[1];

	set_nonblocking(theirs);
	return send_with_fd(services->link_fd, &stream, sizeof(stream), theirs) ? take_fd(&ours)
										: -1;
}

bool services_offer_streams(struct services *services, uint32_t count, int ends[], uint32_t *first)
{
	services->streams_used = services->streams_used % (INT32_MAX / 2) + count;
	*first = GUEST_STREAM_FIRST + services->streams_used - count;
	for (uint32_t i = 0; i < count; i++) {
		ends[i] = offer_stream(services, *first + i);
		if (ends[i] >= 0)
			continue;
		while (i > 0)
			close_fd(&ends[--i]);
		return false;
	}
	return true;
}

static void end_job(struct job *job)
{
	if (job->service >= GUEST_STREAM_FIRST)
		job->services->forward_count--;
	close(job->guest_fd);
	close(job->other_fd);
	free(job);
}

static void *run_job(void *argument)
{
	struct job *job = argument;
	struct services *services = job->services;

	if (job->service == GUEST_SERVICE_READ)
		outside_read_serve(&services->policy, services->sharing, job->guest_fd,
				   job->other_fd);
	else
		pump_join(job->guest_fd, job->other_fd);
	end_job(job);
	return NULL;
}

/* Without a thread, that one connection is closed. */
static void start_job(struct job given)
{
	struct job *job = memcpy(xalloc(sizeof(given)), &given, sizeof(given));

	if (!thread_try_start(run_job, job))
		end_job(job);
}

static void start_outside_read(struct services *services, int *guest_fd)
{
	int pair[2];

	FOR_EACH(reports, services->reports) {
		if (reports->fd >= 0)
			continue;
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
			return;
		*reports = (struct channel){ .fd = pair[0], .limit = REPORT_SIZE_LIMIT };
		start_job((struct job){ services, GUEST_SERVICE_READ, take_fd(guest_fd), pair[1] });
		return;
	}
}

/* The list fits in the socket's buffer, so this never waits for the guest. */
static void send_refusals(const struct audit *audit, int guest_fd)
{
	AUTO_FREE char *list = feedback_list(&audit->feedback, audit->policy);

	send(guest_fd, list, strlen(list), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_stream(struct services *services, struct audit *audit)
{
	int fds[PASSED_FD_LIMIT];
	uint32_t service;
	ssize_t size = receive_with_fds(services->link_fd, &service, sizeof(service), fds);
	bool is_request = size == sizeof(service) && fds[0] >= 0;

	if (size == 0 || (size < 0 && errno != EAGAIN))
		close_fd(&services->link_fd);
	if (is_request && service == GUEST_SERVICE_READ && services->policy.ask)
		start_outside_read(services, &fds[0]);
	if (is_request && service == GUEST_SERVICE_REFUSALS)
		send_refusals(audit, fds[0]);
	if (is_request && service == GUEST_SERVICE_SSH_AGENT && services->ssh.socket &&
	    !ssh_filter_admit(&services->ssh, services->ssh_link_fd, fds[0]))
		audit_note(audit, REPORT_SSH_REFUSED, "connect", "the host's agent is gone");
	close_passed_fds(fds);
}

/*
 * The vm process gets a Unix stream and not the client's socket, which belongs to the host's
 * network.
 */
static void forward(struct services *services, const struct port *port, struct channel *guest)
{
	AUTO_CLOSE int client = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
	struct guest_forward request = { .port = port->publication.guest_port };
	int stream;

	if (client < 0 || services->forward_count >= FORWARD_LIMIT ||
	    guest->output.size >= BACKLOG_LIMIT ||
	    !services_offer_streams(services, 1, &stream, &request.stream))
		return;
	channel_put(guest, GUEST_FORWARD, &request, sizeof(request));
	services->forward_count++;
	start_job((struct job){ services, request.stream, stream, take_fd(&client) });
}

void services_watch(const struct services *services, struct loop *loop, const struct channel *guest)
{
	loop_watch(loop, services->link_fd);
	FOR_EACH(port, services->ports)
		loop_watch(loop, guest ? port->listener : -1);
	FOR_EACH(reports, services->reports)
		loop_watch_channel(loop, reports);
}

void services_turn(struct services *services, struct audit *audit, const struct loop *loop,
		   struct channel *guest)
{
	FOR_EACH(reports, services->reports)
		if (reports->closed)
			channel_close(reports);
	if (loop_is_ready(loop, services->link_fd))
		take_stream(services, audit);
	FOR_EACH(port, services->ports)
		if (guest && loop_is_ready(loop, port->listener))
			forward(services, port, guest);
}
