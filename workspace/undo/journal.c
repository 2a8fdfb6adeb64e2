#include "workspace/undo/journal.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/path.h"
#include "protocol/paths.h"
#include "workspace/host.h"
#include "workspace/undo/recorder.h"
#include "workspace/xattrs.h"

enum {
	SMALL_SIZE = 64 * KIB, /* up to which a copy costs less than asking for a link */
	BLOCK_SIZE = 64 * KIB, /* larger copies start at a multiple, so that blocks can be shared */
	LONG_SIZE = 4 * MIB,   /* above which a log is not copied for being added to */
	GROWTH = 16 * KIB,
	REPEAT_LIMIT = 4,
	OVER_LIMIT = E2BIG,
};

void journal_close(struct journal *journal)
{
	if (!journal->header)
		return;
	munmap(journal->header, JOURNAL_SIZE_LIMIT);
	journal->header = NULL;
	close_fd(&journal->fd);
	close_fd(&journal->copies_fd);
	path_table_free(&journal->records);
	buffer_free(&journal->pending);
	memset(journal->spare, 0, sizeof(journal->spare));
}

/* One change stays within one point. */
static int open_point(struct journal *journal)
{
	int fds[2];

	if (journal->header && (journal->pending.size > 0 || !journal->header->is_closed))
		return 0;
	journal_close(journal);

	struct recorder_answer answer =
		recorder_ask(journal->parent_fd, &(struct report){ REPORT_WANT_POINT }, fds);
	AUTO_CLOSE int fd = fds[0], copies_fd = fds[1];

	if (answer.error)
		return -answer.error;

	void *mapping = mmap(NULL, JOURNAL_SIZE_LIMIT, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	journal->header = mapping;
	journal->fd = take_fd(&fd);
	journal->copies_fd = take_fd(&copies_fd);
	journal->room = journal->header->size;
	journal->allowance = answer.allowance;
	return 0;
}

static bool can_afford(const struct journal *journal, uint64_t size)
{
	uint64_t spent = journal->header->size + journal->header->copied;

	return spent <= journal->allowance && size <= journal->allowance - spent;
}

static uint64_t *find_spares(struct journal *journal, size_t size)
{
	return size < SPARE_SIZE_LIMIT ? &journal->spare[size / sizeof(uint64_t)] : NULL;
}

/* So that temporary files do not fill the journal. */
static void give_up_record(struct journal *journal, struct journal_record *record)
{
	uint64_t *spares = find_spares(journal, record->size);

	if (!spares || !journal_record_is_spare(record))
		return;
	path_table_remove(&journal->records, path_table_find(&journal->records, record->path));
	record->offset = *spares;
	*spares = (uint64_t)((char *)record - (char *)journal->header);
}

/* For a path that has neither a file nor a record. NULL if there is none of its size. */
static struct journal_record *take_spare_record(struct journal *journal, const char *path)
{
	uint64_t *spares = find_spares(journal, journal_record_size(path));

	if (!spares || !*spares)
		return NULL;

	struct journal_record *record = (void *)((char *)journal->header + *spares);

	*spares = record->offset;
	record->offset = 0;
	memcpy(record->path, path, strlen(path) + 1);
	atomic_thread_fence(memory_order_release);
	*(struct journal_record **)path_table_add(&journal->records, path, sizeof(void *)) = record;
	return record;
}

/* The file grows by a write, where a full disk is an error. In the mapping it would be a signal. */
static struct journal_record *add_record(struct journal *journal, int folder, const char *path,
					 const struct file_state *state)
{
	static const char zeros[GROWTH];
	struct journal_header *header = journal->header;
	AUTO_BUFFER struct buffer set = {};
	bool has_set =
		file_state_has_xattrs(state) && xattrs_read_at(folder, path_last_name(path), &set);
	size_t size = journal_record_size(path);

	if (has_set)
		size += roundup(sizeof(struct journal_xattrs) + set.size + 1, sizeof(uint64_t));
	errno = OVER_LIMIT;
	if (!can_afford(journal, size) || header->size + size + GROWTH > JOURNAL_SIZE_LIMIT)
		return NULL;
	while (header->size + size > journal->room) {
		ssize_t written = pwrite(journal->fd, zeros, sizeof(zeros), (off_t)journal->room);

		if (written < 0)
			return NULL;
		journal->room += (uint64_t)written;
	}

	struct journal_record *record = (void *)((char *)header + header->size);
	struct journal_record **latest =
		path_table_find(&journal->records, path)
			?: path_table_add(&journal->records, path, sizeof(void *));

	*record = (struct journal_record){ (uint32_t)size, .before = *state, .after = *state };
	record->repeats = *latest ? (uint8_t)MIN((*latest)->repeats + 1, UINT8_MAX) : 0;
	memcpy(record->path, path, strlen(path) + 1);
	if (has_set) {
		struct journal_xattrs *xattrs = journal_record_xattrs(record);

		xattrs->size = (uint32_t)set.size;
		memcpy(xattrs->set, set.data ?: "", set.size);
	}
	atomic_thread_fence(memory_order_release);
	header->size += size;
	*latest = record;
	return record;
}

static int copy_content(struct journal *journal, int folder, const char *name,
			const struct file_state *old, off_t offset)
{
	char target[PATH_MAX];

	if (S_ISLNK(old->mode)) {
		ssize_t size = readlinkat(folder, name, target, sizeof(target));

		errno = size < 0 ? errno : ENOSPC;
		return size == (ssize_t)old->size && pwrite(journal->copies_fd, target,
							    (size_t)size, offset) == size
			       ? 0
			       : -errno;
	}

	AUTO_CLOSE int fd =
		openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd >= 0 && disk_copy_range(fd, 0, journal->copies_fd, offset, old->size) ? 0
											: -errno;
}

static int keep_copy(struct journal *journal, struct journal_record *record, int folder)
{
	uint64_t size = record->before.size, end = journal->header->copied;
	uint64_t offset = size > SMALL_SIZE ? roundup(end, (uint64_t)BLOCK_SIZE) : end;

	if (!can_afford(journal, size + (offset - end)))
		return -OVER_LIMIT;

	int error = size > 0 ? copy_content(journal, folder, path_last_name(record->path),
					    &record->before, (off_t)offset)
			     : 0;

	if (error)
		return ftruncate(journal->copies_fd, (off_t)end) < 0 ? -errno : error;
	journal->header->copied = offset + size;
	record->offset = offset;
	atomic_thread_fence(memory_order_release);
	record->keeping = KEPT_AS_COPY;
	return 0;
}

static bool is_worth_linking(const struct journal *journal, const struct stat *status)
{
	uint64_t size = (uint64_t)status->st_size;

	if (!S_ISREG(status->st_mode))
		return false;
	return journal->is_of_undo ? size > UNDO_COPY_LIMIT
				   : size > SMALL_SIZE || status->st_nlink > 1;
}

static bool keep_link(struct journal *journal, struct journal_record *record,
		      const struct stat *status)
{
	AUTO_FREE char *inode = xformat("%llu", (unsigned long long)record->before.inode);
	const struct report request = { REPORT_WANT_LINK, { record->path, inode } };

	if (recorder_ask(journal->parent_fd, &request, NULL).error)
		return false;
	journal->header->linked += (uint64_t)status->st_size;
	record->linked = status->st_mtim;
	atomic_thread_fence(memory_order_release);
	record->keeping = KEPT_AS_LINK;
	return true;
}

static int keep_content(struct journal *journal, struct journal_record *record, int folder,
			const struct stat *status, enum change_kind kind)
{
	if (kind == CHANGE_ATTRIBUTES || kind == CHANGE_XATTRS ||
	    (kind == CHANGE_APPEND && record->before.size > LONG_SIZE) ||
	    record->keeping != KEPT_IN_PLACE ||
	    !(S_ISREG(record->before.mode) || S_ISLNK(record->before.mode)))
		return 0;
	if (kind == CHANGE_NAME && is_worth_linking(journal, status) &&
	    keep_link(journal, record, status))
		return 0;
	return keep_copy(journal, record, folder);
}

/* A database or a log that both sides write would be copied at every turn, so that stops. */
static bool is_outdated(struct journal_record *record, const struct file_state *now,
			enum change_kind kind)
{
	if (record->is_pending)
		return false;
	if (file_state_is_like(&record->after, now))
		return record->is_mixed && kind == CHANGE_NAME;
	if (kind == CHANGE_NAME || now->size <= SMALL_SIZE || record->repeats < REPEAT_LIMIT ||
	    record->keeping != KEPT_AS_COPY)
		return true;
	record->is_mixed = true;
	return false;
}

static int note_change(struct journal *journal, int folder, const char *path,
		       const struct stat *status, enum change_kind kind)
{
	const struct file_state now = file_state_of(status);
	int error = open_point(journal);

	if (error)
		return error;

	struct journal_record **latest = path_table_find(&journal->records, path);
	struct journal_record *record = latest ? *latest : NULL;

	if (!record && !now.mode)
		record = take_spare_record(journal, path);
	if (!record || is_outdated(record, &now, kind))
		record = add_record(journal, folder, path, &now);
	if (!record)
		return -errno;
	error = keep_content(journal, record, folder, status, kind);
	if (error)
		return error;

	struct journal_xattrs *xattrs = journal_record_xattrs(record);

	if (xattrs && (kind == CHANGE_XATTRS || (kind == CHANGE_NAME && xattrs->size > 0)))
		xattrs->is_touched = true;
	clock_gettime(CLOCK_REALTIME, &journal->header->active);
	if (!record->is_pending)
		buffer_append(&journal->pending, &record, sizeof(void *));
	record->is_pending = true;
	return 0;
}

/* A copy keeps old states whatever the options say, and among its own files. */
static char *explain_refusal(const struct sharing *sharing, int error)
{
	bool is_copy = *sharing->copy_folder;

	if (error != -OVER_LIMIT)
		return xformat(UNDO_REFUSAL ": %s; make room in hutch's %s", strerror(-error),
			       is_copy ? "data folder" : "state folder, or use --no-undo");
	if (is_copy)
		return xstrdup(UNDO_REFUSAL
			       ", since this run has changed too many paths of its copy; "
			       "take the copy up again in a new run");
	return xstrdup(UNDO_REFUSAL ", since undo is at its limit; raise --undo-limit, "
				    "run 'hutch prune --undo', or use --no-undo");
}

static int refuse(const struct journal *journal, const char *path, int error)
{
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(journal->sharing, path, &share);
	AUTO_FREE char *reason = explain_refusal(journal->sharing, error);

	/* The VM is ending. */
	if (error != -ESHUTDOWN)
		report_send(journal->parent_fd, REPORT_WRITE,
			    sharing_shorten(journal->sharing, on_host), reason);
	return error == -OVER_LIMIT ? -EDQUOT : error == -ENOSPC || error == -EDQUOT ? error : -EIO;
}

static bool covers(const struct journal *journal, const char *path)
{
	const struct sharing *sharing = journal->sharing;

	for (size_t i = 0; sharing && i < sharing->count; i++)
		if (path_beneath(sharing->shares[i].name, path))
			return sharing->shares[i].kind <= SHARE_GIT;
	return false;
}

int journal_before(struct journal *journal, int folder, const char *path, const struct stat *status,
		   enum change_kind kind)
{
	struct stat found = {};

	if (kind == CHANGE_NOTHING || !covers(journal, path))
		return 0;
	if (!status && folder >= 0 &&
	    fstatat(folder, path_last_name(path), &found, AT_SYMLINK_NOFOLLOW) < 0 &&
	    errno != ENOENT)
		return -errno;

	int error = note_change(journal, folder, path, status ?: &found, kind);

	return error ? refuse(journal, path, error) : 0;
}

/* With an exchange, `to` has entries of its own. */
// NOLINTNEXTLINE(misc-no-recursion): the guard has bounded the depth
int journal_before_move(struct journal *journal, const char *from, const char *to)
{
	const struct share *share;
	AUTO_STRINGS struct strings entries = {};

	if (!covers(journal, from))
		return 0;

	AUTO_FREE char *on_host = sharing_to_host(journal->sharing, from, &share);
	AUTO_CLOSE int old = open_beneath(journal->root_fd, from, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int new = open_beneath(journal->root_fd, to, O_PATH | O_DIRECTORY);
	int error = 0;

	if (old < 0 || (new < 0 && errno != ENOENT &&errno != ENOTDIR &&errno != ELOOP) ||
	    !host_list((struct host){ journal->sharing, journal->root_fd }, on_host, &entries))
		return -errno;
	journal->has_moved_folder = true;
	for (size_t i = 0; i < entries.count && !error; i++) {
		AUTO_FREE char *source = xformat("%s/%s", from, entries.items[i] + 1);
		AUTO_FREE char *target = xformat("%s/%s", to, entries.items[i] + 1);

		if (MAX(strlen(source), strlen(target)) >= SHARED_PATH_MAX)
			return -ENAMETOOLONG;
		error = journal_before(journal, old, source, NULL, CHANGE_NAME)
				?: journal_before(journal, new, target, NULL, CHANGE_NAME);
		if (!error && S_ISDIR(entry_type(entries.items[i])))
			error = journal_before_move(journal, source, target);
	}
	return error;
}

static bool find_status(const struct journal *journal, const char *path, struct stat *status)
{
	if (!journal->has_moved_folder && strlen(path) < PATH_MAX)
		return fstatat(journal->root_fd, path, status, AT_SYMLINK_NOFOLLOW) == 0;

	AUTO_CLOSE int fd = open_beneath(journal->root_fd, path, O_PATH | O_NOFOLLOW);

	return fd >= 0 && fstat(fd, status) == 0;
}

/* A later change to a file's shows in its state, but that of a folder has no times. */
static void follow_xattrs(const struct journal *journal, struct journal_record *record)
{
	struct journal_xattrs *xattrs = journal_record_xattrs(record);
	AUTO_BUFFER struct buffer set = {};

	if (xattrs && xattrs->is_touched && S_ISDIR(record->after.mode) &&
	    xattrs_read_at(journal->root_fd, record->path, &set))
		xattrs->after = xattrs_digest(&set);
}

void journal_after(struct journal *journal)
{
	struct journal_record **pending = (void *)journal->pending.data;
	size_t count = journal->pending.size / sizeof(void *);
	struct stat status;

	for (size_t i = 0; i < count; i++) {
		struct journal_record *record = pending[i];

		record->after = find_status(journal, record->path, &status) ? file_state_of(&status)
									    : (struct file_state){};
		follow_xattrs(journal, record);
		atomic_thread_fence(memory_order_release);
		record->is_pending = false;
		give_up_record(journal, record);
	}
	if (count > 0)
		clock_gettime(CLOCK_REALTIME, &journal->header->active);
	journal->pending.size = 0;
	journal->has_moved_folder = false;
}
