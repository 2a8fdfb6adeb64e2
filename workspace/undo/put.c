#include "workspace/undo/put.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/path.h"
#include "protocol/tree.h"
#include "workspace/confine.h"
#include "workspace/git/config.h"
#include "workspace/scan.h"
#include "workspace/undo/recorder.h"
#include "workspace/xattrs.h"

/* No guest can touch it. It is always the same, so a second try clears what the first has left. */
#define STAGED TREE_HOST_STAGING_PREFIX "put"

void put_begin(struct putter *putter, struct jail *jail, const struct sharing *sharing)
{
	confine_with_guard(jail, &putter->guard, sharing, JAIL_WRITE);
	scan_run(&putter->guard);
	putter->journal = (struct journal){ sharing, putter->guard.root_fd, CHILD_REPORT_FD,
					    .is_of_undo = true };
}

bool put_fail(const struct putter *putter, const char *path, const char *reason)
{
	const struct sharing *sharing = putter->guard.rules.sharing;
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(sharing, path, &share);

	report_send(CHILD_REPORT_FD, REPORT_NOT_PUT, sharing_shorten(sharing, on_host), reason);
	return false;
}

static bool finish(struct putter *putter, const char *path, bool is_done)
{
	int error = errno;

	journal_after(&putter->journal);
	return is_done || put_fail(putter, path, strerror(error));
}

static int open_folder(const struct putter *putter, const char *path)
{
	AUTO_FREE char *folder = strchr(path, '/') ? path_folder(path) : xstrdup(".");

	return open_beneath(putter->guard.root_fd, folder, O_PATH | O_DIRECTORY);
}

/* Returns the path's folder and what is at the path, or -1. */
static int begin(struct putter *putter, const char *path, struct stat *status)
{
	AUTO_CLOSE int folder = open_folder(putter, path);

	*status = (struct stat){};
	scan_keep_fresh(&putter->guard);
	if (folder < 0)
		put_fail(putter, path, "its folder is gone");
	else if (fstatat(folder, path_last_name(path), status, AT_SYMLINK_NOFOLLOW) < 0 &&
		 errno != ENOENT)
		put_fail(putter, path, strerror(errno));
	else
		return take_fd(&folder);
	return -1;
}

/* The guard says nothing of a hidden file that is to be removed, as if there were none. */
bool put_may_remove(struct putter *putter, const char *path, mode_t type)
{
	int answer = guard_remove(&putter->guard, path, type);

	return answer == 0 || (answer == -ENOENT && put_fail(putter, path, "it is hidden"));
}

bool put_remove(struct putter *putter, const char *path)
{
	struct stat status;
	AUTO_CLOSE int folder = begin(putter, path, &status);

	if (folder < 0 || !put_may_remove(putter, path, status.st_mode) ||
	    journal_before(&putter->journal, folder, path, &status, CHANGE_NAME))
		return false;
	return finish(putter, path,
		      unlinkat(folder, path_last_name(path),
			       S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0);
}

/* Only a file or a folder can be opened, and chmod by name would follow a symlink. */
static bool set_attributes(int folder, const char *name, const struct file_state *state)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, state->modified };
	bool has_mode = S_ISREG(state->mode) || S_ISDIR(state->mode);
	AUTO_CLOSE int fd =
		has_mode ? openat(folder, name,
				  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
			 : -1;

	if (has_mode && (fd < 0 || fchmod(fd, state->mode & ALLPERMS) < 0))
		return false;
	return S_ISDIR(state->mode) || utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

bool put_attributes(struct putter *putter, const char *path, const struct file_state *state)
{
	struct stat status;
	AUTO_CLOSE int folder = begin(putter, path, &status);

	if (folder < 0 || guard_file(&putter->guard, path, status.st_mode) < 0 ||
	    journal_before(&putter->journal, folder, path, &status, CHANGE_ATTRIBUTES))
		return false;
	return finish(putter, path, set_attributes(folder, path_last_name(path), state));
}

bool put_xattrs(struct putter *putter, const char *path, const struct buffer *set)
{
	AUTO_BUFFER struct buffer now = {};
	struct stat status;

	if (xattrs_read_at(putter->guard.root_fd, path, &now) && xattrs_equal(&now, set))
		return true;

	AUTO_CLOSE int folder = begin(putter, path, &status);

	if (folder < 0 || guard_file(&putter->guard, path, status.st_mode) < 0 ||
	    journal_before(&putter->journal, folder, path, &status, CHANGE_XATTRS))
		return false;

	AUTO_CLOSE int fd = open_beneath(folder, path_last_name(path),
					 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	AUTO_FREE char *failure = fd >= 0 && xattrs_write(fd, set)
					  ? NULL
					  : xformat("its extended attributes cannot be set: %m");

	journal_after(&putter->journal);
	return !failure || put_fail(putter, path, failure);
}

static bool stage_link(const struct putter *putter, int folder, const char *path,
		       const struct put_source *source)
{
	AUTO_CLOSE int beside = source->sibling ? open_folder(putter, source->sibling) : -1;

	if (beside >= 0 && linkat(beside, path_last_name(source->sibling), folder, STAGED, 0) == 0)
		return true;
	if (!source->point)
		return false;

	AUTO_FREE char *above = path_folder(path), *staged = xformat("%s/" STAGED, above);
	AUTO_FREE char *inode = xformat("%llu", (unsigned long long)source->inode);
	const struct report request = { REPORT_WANT_LINK_BACK, { staged, inode, source->point } };

	/* A report would cut a longer path. */
	return strlen(staged) < PATH_MAX &&
	       recorder_ask(CHILD_REPORT_FD, &request, NULL).error == 0;
}

/* `text` is a symlink's target, or the bytes that were vetted; or NULL. */
static bool stage(int folder, const struct file_state *state, const struct content *content,
		  const struct buffer *text)
{
	if (S_ISLNK(state->mode))
		return symlinkat(text->data ?: "", folder, STAGED) == 0;
	if (!S_ISREG(state->mode))
		return mknodat(folder, STAGED, state->mode & (S_IFMT | ACCESSPERMS), 0) == 0;

	AUTO_CLOSE int fd = openat(folder, STAGED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return false;
	return text->data ? write_all(fd, text->data, text->size)
			  : disk_copy_range(content->fd, content->offset, fd, 0, content->size);
}

static bool may_put(struct putter *putter, const char *path, const struct file_state *state,
		    const struct content *content, struct buffer *text)
{
	int answer = guard_make(&putter->guard, path, state->mode & S_IFMT, NULL);

	if (answer < 0)
		return false;
	if ((answer == GUARD_VETTED || S_ISLNK(state->mode)) &&
	    !content_read(content, GIT_CONFIG_LIMIT, text))
		return put_fail(putter, path, strerror(errno));
	return answer != GUARD_VETTED || guard_content(&putter->guard, path, text) == 0;
}

bool put_may_make(struct putter *putter, const char *path, const struct file_state *state,
		  const struct content *content)
{
	AUTO_BUFFER struct buffer text = {};

	return may_put(putter, path, state, content, &text);
}

bool put_file(struct putter *putter, const char *path, const struct file_state *state,
	      const struct put_source *source)
{
	const char *name = path_last_name(path);
	AUTO_BUFFER struct buffer text = {};
	struct stat old;
	AUTO_CLOSE int folder = begin(putter, path, &old);

	if (folder < 0 || !may_put(putter, path, state, source->content, &text) ||
	    journal_before(&putter->journal, folder, path, &old, CHANGE_NAME))
		return false;
	if (S_ISDIR(state->mode))
		return finish(putter, path,
			      mkdirat(folder, name, state->mode & ALLPERMS) == 0 &&
				      set_attributes(folder, name, state));
	unlinkat(folder, STAGED, 0);

	bool is_linked =
		S_ISREG(state->mode) && !text.data && stage_link(putter, folder, path, source);
	bool is_done = (is_linked || stage(folder, state, source->content, &text)) &&
		       set_attributes(folder, STAGED, state) &&
		       renameat(folder, STAGED, folder, name) == 0;
	int error = errno;

	/* Between two links to one file, a rename does nothing. */
	unlinkat(folder, STAGED, 0);
	errno = error;
	return finish(putter, path, is_done);
}
