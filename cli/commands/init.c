/* hutch init: proposes a [project] section for the user's policy, and adds it after a yes. */
#include <stdio.h>
#include <strings.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/proposal.h"
#include "cli/user_policy.h"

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

int init_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, &options);
	AUTO_FREE char *path = user_policy_path();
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

	AUTO_FREE char *title = user_policy_title(policy.workspace);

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
	user_policy_append(path, section);
	printf("Added to %s.\n", path);
	return EXIT_SUCCESS;
}
