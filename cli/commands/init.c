/* hutch init: proposes a [project] section for the user's policy, and adds it after a yes. */
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/proposal.h"
#include "policy/ini.h"
#include "protocol/folders.h"

static const struct usage usage = {
	"usage: hutch init [--yes] [-w DIR]\n\n"
	"Looks at the project's lockfiles, version files, Dockerfiles and devcontainer.json, and\n"
	"proposes download presets, tools and caches for it. After a yes they go into your own\n"
	"policy file. The exit status is 1 after a no.\n\n"
	"  -y, --yes              do not ask\n"
	"  -w, --workspace DIR    the project's folder (default: the current one)\n\n"
	"  hutch init --yes && hutch run -- npm test\n",
	.switches = (const char *const[]){ "--yes", "-y", NULL },
};

static bool reads_back(const char *title, const char *path)
{
	AUTO_BUFFER struct buffer content = {}, lines = {};
	struct ini_line line;
	size_t offset = 0;

	buffer_append_text(&content, title);
	ini_split(&content, &lines);

	AUTO_FREE char *read = ini_next(&lines, &offset, &line) && equal(line.key, "[")
				       ? ini_title_after(line.value, "project")
				       : NULL;

	return read && equal(read, path) && offset == lines.size;
}

/* A folder's name is the stranger's choice too, so the line must mean just that folder. */
static char *make_title(const char *workspace)
{
	static const char *const quotes[] = { "", "\"", "'" };
	AUTO_FREE char *home = folder_home(), *real = path_real(home);
	const char *inside = path_beneath(real ?: home, workspace);
	AUTO_FREE char *path = inside ? xformat("~/%s", inside) : xstrdup(workspace);
	char escaped[4 * PATH_MAX];

	text_escape(escaped, sizeof(escaped), path);
	FOR_EACH(quote, quotes) {
		AUTO_FREE char *title = xformat("[project %s%s%s]", *quote, escaped, *quote);

		if (!strchr(path, '*') && reads_back(title, path))
			return xstrdup(title);
	}
	die("a policy cannot name the folder %s; rename it, without * or unprintable characters",
	    workspace);
}

static bool agrees(const char *path)
{
	char answer[32];

	printf("Add this to %s? [y/N] ", path);
	fflush(stdout);
	if (!fgets(answer, sizeof(answer), stdin))
		*answer = '\0';
	if (!isatty(STDIN_FILENO) || !*answer)
		putchar('\n');
	return strcasecmp(text_trim(answer), "y") == 0 || strcasecmp(text_trim(answer), "yes") == 0;
}

/* In place, since the file may be a link into the user's dotfiles. */
static void append(const char *path, const char *section)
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

int init_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, &options);
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG),
		       *path = path_join(config, "policy.ini");
	AUTO_STRINGS struct strings lines = {};
	struct npm_settings npm = {};
	struct policy policy;

	for (size_t i = 0; i < operands.count; i++)
		if (*operands.items[i] != '-' || !operands.items[i][1])
			die("'hutch init' takes no operand; for another folder, use -w %s",
			    operands.items[i]);
	if (options_find_other(&options, (const char *const[]){ "workspace", NULL }))
		die("'hutch init' takes only --yes and -w; put other settings in %s", path);
	configure(&policy, &npm, &options, NULL);

	AUTO_FREE char *title = make_title(policy.workspace);

	proposal_make(&policy, &options, &lines);
	if (lines.count == 0) {
		printf("There is nothing to add for this project.\n");
		return EXIT_SUCCESS;
	}

	AUTO_FREE char *body = strings_join(&lines, "\n"),
		       *section = xformat("%s\n%s\n", title, body);

	printf("\n%s\n", section);
	fflush(stdout);
	if (operands.count == 0 && !agrees(path)) {
		printf("Nothing was written; --yes writes it without asking.\n");
		return EXIT_FAILURE;
	}
	append(path, section);
	printf("Added to %s.\n", path);
	return EXIT_SUCCESS;
}
