#include "base/path.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

enum {
	SYMLINK_LIMIT = 40
};

const char *path_beneath(const char *folder, const char *path)
{
	const char *rest = after_prefix(path, equal(folder, "/") ? "" : folder);

	if (!rest || (*rest && *rest != '/'))
		return NULL;
	return *rest ? rest + 1 : rest;
}

void path_store(char field[PATH_MAX], const char *path)
{
	if (!text_copy(field, PATH_MAX, path))
		die("the path %.100s... is too long", path);
}

const char *path_last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
	size_t length = (size_t)(path_last_name(path) - path);

	return length > 1 ? xstrndup(path, length - 1) : xstrdup("/");
}

ssize_t path_read_link(void *context UNUSED, const char *path, char *target, size_t size)
{
	return readlink(path, target, size);
}

static void drop_last_name(struct buffer *path)
{
	char *slash = strrchr(path->data, '/');

	path->size = slash ? (size_t)(slash - path->data) : 0;
	path->data[path->size] = '\0';
}

char *path_walk(const char *folder, const char *path, const struct path_walker *walker)
{
	AUTO_FREE char *pending = xstrdup(path);
	AUTO_BUFFER struct buffer walked = {};
	char target[PATH_MAX];
	unsigned links = 0;

	buffer_append(&walked, folder, *path == '/' || equal(folder, "/") ? 0 : strlen(folder));
	for (char *rest = pending; rest;) {
		const char *name = strsep(&rest, "/");

		if (equal(name, ".."))
			drop_last_name(&walked);
		if (!*name || equal(name, ".") || equal(name, ".."))
			continue;
		buffer_append(&walked, "/", 1);
		buffer_append(&walked, name, strlen(name));
		if (walker->stops && walker->stops(walker->context, walked.data))
			return xformat("%s/%s", walked.data, rest ?: "");

		ssize_t length = walker->read_link ? walker->read_link(walker->context, walked.data,
								       target, sizeof(target))
						   : 0;

		if (walker->visit && !walker->visit(walker->context, walked.data, length > 0))
			return NULL;
		if (length <= 0)
			continue;
		if (++links > SYMLINK_LIMIT)
			return NULL;
		do
			drop_last_name(&walked);
		while (*target == '/' && walked.size > 0);
		rest = xformat("%.*s/%s", (int)length, target, rest ?: "");
		free(pending);
		pending = rest;
	}
	return xstrdup(walked.size > 0 ? walked.data : "/");
}

char *path_join(const char *folder, const char *path)
{
	return path_walk(folder, path, &(struct path_walker){});
}

char *path_real(const char *path)
{
	AUTO_FREE char *here = *path == '/' ? xstrdup("/") : getcwd(NULL, 0);

	return here ? path_walk(here, path, &(struct path_walker){ path_read_link }) : NULL;
}
