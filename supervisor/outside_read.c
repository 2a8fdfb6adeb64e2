#include "supervisor/outside_read.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "policy/outside.h"
#include "protocol/guest.h"
#include "protocol/report.h"

/* The guest's shell expands ~ to the guest's home, and the user means the host's. */
static char *find_real(const struct sharing *sharing, const char *given)
{
	const char *in_home = after_prefix(given, "~/") ?: after_prefix(given, GUEST_HOME "/");
	AUTO_FREE char *path = in_home ? xformat("%s/%s", sharing->home, in_home) : xstrdup(given);

	return *path == '/' ? path_real(path) : NULL;
}

static bool is_approved(const char *path, int report_fd)
{
	struct channel answers = { .fd = report_fd, .limit = REPORT_SIZE_LIMIT };
	struct message answer;

	report_send(report_fd, REPORT_ASK_READ, path);

	bool yes = channel_await(&answers, &answer) && answer.type == ANSWER_YES;

	buffer_free(&answers.input);
	return yes;
}

/* The user saw a real path. A symlink that has come up since would lead somewhere else. */
static const char *send_file(const char *path, int guest_fd)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
	AUTO_CLOSE int place = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	struct stat status;
	char data[64 * KIB];
	ssize_t got;

	if (place < 0 || fstat(place, &status) < 0)
		return strerrordesc_np(errno);
	if (!S_ISREG(status.st_mode))
		return "it is not a plain file";

	AUTO_FREE char *again = xformat("/proc/self/fd/%d", place);
	AUTO_CLOSE int fd = open(again, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return strerrordesc_np(errno);
	while ((got = read(fd, data, sizeof(data))) > 0 &&
	       message_send(guest_fd, GUEST_READ_DATA, data, (size_t)got))
		;
	return got < 0 ? strerrordesc_np(errno) : "";
}

/* A file that does not exist is asked about too, so the guest learns nothing without a yes. */
void outside_read_serve(const struct policy *policy, const struct sharing *sharing, int guest_fd,
			int report_fd)
{
	struct channel guest = { .fd = guest_fd, .limit = PATH_MAX };
	struct message request;
	AUTO_FREE char *given = channel_await(&guest, &request) ? message_text(&request) : NULL;

	buffer_free(&guest.input);
	if (!given)
		return;

	AUTO_FREE char *path = find_real(sharing, given);
	const char *outcome =
		path ? outside_why_unaskable(policy, sharing, path) : "it leads nowhere";

	if (outcome)
		report_send(report_fd, REPORT_READ, path ?: given, outcome);
	else
		outcome = is_approved(path, report_fd) ? send_file(path, guest_fd)
						       : "the user did not approve it";
	message_send(guest_fd, GUEST_READ_END, outcome, strlen(outcome));
}
