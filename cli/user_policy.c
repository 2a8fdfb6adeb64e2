#include "cli/user_policy.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/ini.h"
#include "protocol/folders.h"

static const char *const quotes[] = { "", "\"", "'" };

char *user_policy_path(void)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG);

	return path_join(config, "policy.ini");
}

/* Whether `text` is one line that means `value`, under that key or as a project's title. */
static bool reads_back(const char *text, const char *key, const char *value)
{
	AUTO_BUFFER struct buffer content = {}, lines = {};
	struct ini_line line;
	size_t offset = 0;

	buffer_append_text(&content, text);
	ini_split(&content, &lines);
	if (!ini_next(&lines, &offset, &line) || !equal(line.key, key) || offset != lines.size)
		return false;

	bool is_title = equal(key, "[");
	AUTO_FREE char *read =
		is_title ? ini_title_after(line.value, "project") : xstrdup(line.value);

	return read && equal(is_title ? read : text_unquote(read), value);
}

/* A folder's name is the stranger's choice too, so the line must mean just that folder. */
char *user_policy_title(const char *workspace)
{
	AUTO_FREE char *home = folder_home(), *real = path_real(home);
	const char *inside = path_beneath(real ?: home, workspace);
	AUTO_FREE char *path = inside ? xformat("~/%s", inside) : xstrdup(workspace);
	char escaped[4 * PATH_MAX];

	text_escape(escaped, sizeof(escaped), path);
	FOR_EACH(quote, quotes) {
		AUTO_FREE char *title = xformat("[project %s%s%s]", *quote, escaped, *quote);

		if (!strchr(path, '*') && reads_back(title, "[", path))
			return xstrdup(title);
	}
	die("a policy cannot name the folder %s; rename it, without * or unprintable characters",
	    workspace);
}

char *user_policy_line(const char *key, const char *value)
{
	FOR_EACH(quote, quotes) {
		AUTO_FREE char *line = xformat("%s = %s%s%s", key, *quote, value, *quote);

		if (reads_back(line, key, value))
			return xstrdup(line);
	}
	die("--%s '%s' cannot be written as a line of a policy file", key, value);
}

/* In place, since the file may be a link into the user's dotfiles. */
void user_policy_append(const char *path, const char *section)
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_CLOSE int fd = make_folders(folder, 0700)
				    ? open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600)
				    : -1;
	AUTO_BUFFER struct buffer old = {};

	if (fd < 0 || flock(fd, LOCK_EX) < 0 || !read_to_end(fd, INI_FILE_LIMIT, &old))
		die("cannot write %s: %m; add the section to it yourself", path);

	const char *gap = old.size == 0 ? "" : old.data[old.size - 1] == '\n' ? "\n" : "\n\n";
	AUTO_FREE char *text = xformat("%s%s", gap, section);

	if (old.size + strlen(text) > INI_FILE_LIMIT)
		die("%s would pass 1 MiB, the most that a policy file takes; shorten it", path);
	if (write_all(fd, text, strlen(text)) && fsync(fd) == 0)
		return;

	const char *cause = strerror(errno);

	die("cannot write %s: %s; %s", path, cause,
	    ftruncate(fd, (off_t)old.size) == 0 ? "it is as it was" : "check its last lines");
}
