#include "workspace/git/versions.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/io.h"
#include "workspace/notes.h"

/* A note is this, and then the path. */
struct summary {
	uint64_t digest;
	uint32_t mode; /* as much of it as git records */
	uint32_t withdrawn;
};

struct version {
	struct table_link link;
	struct summary summary;
	char path[];
};

static struct summary summarize(mode_t mode, const struct buffer *content)
{
	return (struct summary){ digest_quick(content->data, content->size),
				 mode & (S_ISREG(mode) ? S_IFMT | S_IXUSR : S_IFMT) };
}

static void send_note(int review_fd, const char *path, struct summary summary)
{
	AUTO_BUFFER struct buffer note = {};

	buffer_append(&note, &summary, sizeof(summary));
	buffer_append(&note, path, strlen(path));
	message_send(review_fd, NOTE_GIT_VERSION, note.data, note.size);
}

void git_version_announce(int review_fd, const char *path, mode_t mode,
			  const struct buffer *content)
{
	send_note(review_fd, path, summarize(mode, content));
}

void git_version_withdraw(int review_fd, const char *path)
{
	send_note(review_fd, path, (struct summary){ .withdrawn = true });
}

static size_t size_of(const char *path)
{
	return sizeof(struct version) + strlen(path) + 1;
}

static struct version *find(struct git_versions *versions, const char *path)
{
	uint64_t hash = table_hash(&versions->by_path, 0, path);

	for (struct table_link *link = NULL; (link = table_next(&versions->by_path, link, hash));)
		if (equal(container_of(link, struct version, link)->path, path))
			return container_of(link, struct version, link);
	return NULL;
}

void git_versions_forget(struct git_versions *versions, const char *path)
{
	AUTO_FREE struct version *version = find(versions, path);

	if (!version)
		return;
	versions->size -= size_of(path);
	table_remove(&versions->by_path, &version->link);
}

bool git_versions_match(struct git_versions *versions, const char *path,
			const struct buffer *content)
{
	const struct version *version = find(versions, path);

	return version && version->summary.mode &&
	       version->summary.digest == digest_quick(content->data, content->size);
}

char *git_version_path(const struct message *note)
{
	size_t start = MIN(sizeof(struct summary), note->size);

	return xstrndup(note->data + start, note->size - start);
}

void git_versions_take(struct git_versions *versions, const struct message *note)
{
	struct summary summary;

	if (note->size <= sizeof(summary))
		return;
	memcpy(&summary, note->data, sizeof(summary));

	AUTO_FREE char *path = git_version_path(note);

	git_versions_forget(versions, path);
	if (summary.withdrawn)
		return;
	if (versions->size > GIT_VERSIONS_LIMIT) {
		versions->overflowed = true;
		return;
	}

	struct version *version = xalloc(size_of(path));

	version->summary = summary;
	memcpy(version->path, path, strlen(path) + 1);
	versions->size += size_of(path);
	table_add(&versions->by_path, &version->link, table_hash(&versions->by_path, 0, path));
}

static bool is_on_host(const struct version *version)
{
	AUTO_BUFFER struct buffer content = {};
	struct stat status;

	if (lstat(version->path, &status) < 0 || S_ISDIR(status.st_mode))
		return version->summary.mode == 0;
	if (S_ISLNK(status.st_mode)) {
		char target[PATH_MAX];
		ssize_t length = readlink(version->path, target, sizeof(target));

		buffer_append(&content, target, (size_t)MAX(length, 0));
	} else if (!read_plain_file(version->path, GIT_VERSIONS_LIMIT, &content)) {
		return false;
	}

	struct summary host = summarize(status.st_mode, &content);

	return host.mode == version->summary.mode && host.digest == version->summary.digest;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void git_versions_list_differing(const struct git_versions *versions, struct strings *paths)
{
	const struct table *table = &versions->by_path;

	for (size_t i = 0; i < table->size; i++)
		for (struct table_link *link = table->buckets[i]; link; link = link->next) {
			const struct version *version = container_of(link, struct version, link);

			if (!is_on_host(version))
				strings_add(paths, version->path);
		}
	if (paths->count > 0)
		qsort(paths->items, paths->count, sizeof(*paths->items), compare_paths);
}
