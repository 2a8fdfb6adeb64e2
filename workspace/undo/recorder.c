#include "workspace/undo/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"

enum {
	EXPIRY_EVERY_MS = 60 * 60 * 1000,
	COMMAND_LIMIT = 200,
};

void recorder_init(struct recorder *recorder, const struct sharing *sharing, const char *project,
		   const char *run, const char *vm, uint64_t limit)
{
	*recorder = (struct recorder){
		.sharing = sharing,
		.store = points_folder(),
		.point = { .run = xstrdup(run),
			   .vm = xstrdup(vm ?: ""),
			   .undoes = xstrdup(""),
			   .project = xstrdup(project) },
		.limit = limit,
		.folder_fd = -1,
		.journal_fd = -1,
	};
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count) {
		if (share->kind > SHARE_GIT)
			continue;
		strings_add(&recorder->point.shares, share->name);
		strings_add(&recorder->point.shares, share->path);
	}
	recorder_begin_task(recorder, 0, "");
}

void recorder_begin_task(struct recorder *recorder, uint32_t task, const char *command)
{
	struct point *point = &recorder->point;
	const uint32_t is_closed = true;

	if (recorder->is_for_good)
		return;
	free(point->name);
	free(point->command);
	point->name = task ? xformat("%s.%u", point->run, task) : xstrdup(point->run);
	point->task = task;
	point->command = xalloc(COMMAND_LIMIT);
	text_escape(point->command, COMMAND_LIMIT, command);
	/* If even that fails, the two tasks share the point, and nothing is lost. */
	if (recorder->is_current &&
	    pwrite(recorder->journal_fd, &is_closed, sizeof(is_closed),
		   offsetof(struct journal_header, is_closed)) == sizeof(is_closed))
		recorder->is_current = false;
}

void recorder_keep_for_good(struct recorder *recorder, char *store)
{
	free(recorder->store);
	recorder->store = store;
	recorder->limit = UINT64_MAX;
	recorder->is_for_good = true;
}

/* The store is read only once it may matter that some of the run's points are gone. */
static void settle_account(struct recorder *recorder)
{
	struct journal_header last;
	AUTO_POINTS points = {};

	if (recorder->journal_fd >= 0 &&
	    pread(recorder->journal_fd, &last, sizeof(last), 0) == sizeof(last))
		recorder->spent += last.size + last.copied;
	close_fd(&recorder->journal_fd);
	close_fd(&recorder->folder_fd);
	if (recorder->spent <= recorder->limit / 2)
		return;
	points_list(recorder->store, &points);
	recorder->spent = 0;
	FOR_EACH_POINT(point, &points)
	if (equal(point->run, recorder->point.run))
		recorder->spent += point->header.size + point->header.copied;
}

static void *expire(void *argument UNUSED)
{
	points_expire();
	return NULL;
}

static bool open_point(struct recorder *recorder)
{
	struct point *point = &recorder->point;

	settle_account(recorder);
	if (now_ms() >= recorder->expiry_ms && thread_try_start(expire, NULL))
		recorder->expiry_ms = now_ms() + EXPIRY_EVERY_MS;
	free(point->folder);
	point->folder = xformat("%s/%s", recorder->store, point->name);
	recorder->folder_fd = point_create(point);
	if (recorder->folder_fd >= 0)
		recorder->journal_fd =
			openat(recorder->folder_fd, POINT_JOURNAL, O_RDWR | O_CLOEXEC);
	recorder->is_current = recorder->journal_fd >= 0;
	recorder->has_recorded |= recorder->is_current;
	return recorder->is_current;
}

/* A child that does not take its answers gets no more. */
static void answer(int child_fd, bool is_done)
{
	const struct recorder_answer answer = { is_done ? 0 : errno };

	send(child_fd, &answer, sizeof(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void give_point(struct recorder *recorder, int child_fd)
{
	AUTO_CLOSE int copies =
		recorder->is_current || open_point(recorder)
			? openat(recorder->folder_fd, POINT_COPIES, O_RDWR | O_CLOEXEC)
			: -1;
	const struct recorder_answer given = { .allowance = recorder->limit -
							    MIN(recorder->spent, recorder->limit) };

	if (copies < 0)
		answer(child_fd, false);
	else if (poll(&(struct pollfd){ child_fd, POLLOUT }, 1, 0) > 0)
		send_with_fds(child_fd, &given, sizeof(given),
			      (int[]){ recorder->journal_fd, copies }, 2);
}

/* Opens the folder of `path`, which starts with the name of a share that points cover. */
static int open_folder(const struct sharing *sharing, const char *path)
{
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(sharing, path, &share);
	const char *first = strchr(path, '/');

	errno = EINVAL;
	if (!on_host || !first || share->kind > SHARE_GIT)
		return -1;

	AUTO_FREE char *inner = xformat(".%.*s", (int)(strrchr(path, '/') - first), first);
	AUTO_FREE char *source = sharing_source(sharing, share);
	AUTO_CLOSE int top = open(source, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return top < 0 ? -1 : open_beneath(top, inner, O_PATH | O_DIRECTORY);
}

/* NULL if that is no number. */
static char *name_link(const char *inode_text, uint64_t *inode)
{
	errno = EINVAL;
	return text_to_number(inode_text, UINT64_MAX, inode)
		       ? xformat(POINT_LINKS "/%llu", (unsigned long long)*inode)
		       : NULL;
}

/* The host may have replaced the file since the child looked. */
static bool make_link(const struct recorder *recorder, const char *path, const char *inode_text)
{
	uint64_t inode;
	AUTO_FREE char *name = name_link(inode_text, &inode);
	AUTO_CLOSE int folder = name ? open_folder(recorder->sharing, path) : -1;
	struct stat status;

	if (folder < 0)
		return false;

	bool is_new = linkat(folder, path_last_name(path), recorder->folder_fd, name, 0) == 0;

	if ((!is_new && errno != EEXIST) ||
	    fstatat(recorder->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISREG(status.st_mode) && status.st_ino == inode)
		return true;
	if (is_new)
		unlinkat(recorder->folder_fd, name, 0);
	errno = ESTALE;
	return false;
}

void recorder_answer(struct recorder *recorder, int child_fd, const struct report *report)
{
	if (report->kind == REPORT_WANT_POINT)
		give_point(recorder, child_fd);
	else
		answer(child_fd, make_link(recorder, report->fields[0], report->fields[1]));
}

/* So that the file that is back has the links that it had, and the point keeps its content. */
static void replace_with_copy(int point, const char *name)
{
	static const char staged[] = POINT_LINKS "/new";
	AUTO_CLOSE int from = openat(point, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSE int to = openat(point, staged, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct stat status;

	if (fstat(from, &status) < 0 || (uint64_t)status.st_size > UNDO_COPY_LIMIT ||
	    !disk_copy_range(from, 0, to, 0, (uint64_t)status.st_size) ||
	    futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0 ||
	    renameat(point, staged, point, name) < 0)
		unlinkat(point, staged, 0);
}

static bool link_back(const struct recorder *recorder, const struct point *point, const char *path,
		      const char *inode_text)
{
	uint64_t inode;
	AUTO_FREE char *name = name_link(inode_text, &inode);
	AUTO_CLOSE int folder = name ? open_folder(recorder->sharing, path) : -1;
	AUTO_CLOSE int kept = open(point->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0 || linkat(kept, name, folder, path_last_name(path), 0) < 0)
		return false;
	replace_with_copy(kept, name);
	return true;
}

void recorder_link_back(const struct recorder *recorder, int child_fd, const struct report *report,
			const struct points *points)
{
	bool is_done = false;

	errno = EINVAL;
	FOR_EACH_POINT(point, points)
	if (equal(point->name, report->fields[2]))
		is_done = link_back(recorder, point, report->fields[0], report->fields[1]);
	answer(child_fd, is_done);
}

void recorder_let_go(const struct point *point)
{
	AUTO_FREE char *links = xformat("%s/" POINT_LINKS, point->folder);
	AUTO_CLOSE int kept = open(point->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_STRINGS struct strings names = {};
	struct stat status;

	disk_list(links, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *name = xformat(POINT_LINKS "/%s", names.items[i]);

		if (fstatat(kept, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_nlink > 1)
			replace_with_copy(kept, name);
	}
}

void recorder_close(struct recorder *recorder)
{
	close_fd(&recorder->journal_fd);
	close_fd(&recorder->folder_fd);
	point_free(&recorder->point);
	free(recorder->store);
	recorder->store = NULL;
}

struct recorder_answer recorder_ask(int parent_fd, const struct report *report, int fds[2])
{
	struct recorder_answer answer;
	int passed[PASSED_FD_LIMIT];

	report_write(parent_fd, report);
	if (receive_with_fds(parent_fd, &answer, sizeof(answer), passed) != sizeof(answer))
		answer.error = ESHUTDOWN;
	for (size_t i = 0; fds && i < 2; i++)
		fds[i] = take_fd(&passed[i]);
	close_passed_fds(passed);
	return answer;
}
