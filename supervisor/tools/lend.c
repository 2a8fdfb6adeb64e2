/*
 * A root appears at its own path, since its files name that. A program without one is shared alone,
 * in a folder of the guest's, so that its neighbours stay unseen.
 */
#include "supervisor/tools/lend.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/trusted.h"
#include "supervisor/guest_config.h"
#include "supervisor/shares.h"
#include "supervisor/tools/choose.h"
#include "supervisor/tools/kinds.h"
#include "supervisor/tools/root.h"

#define LENT "/run/hutch-lent"

enum {
	PROBE_LIMIT = 4 /* of the programs in a folder, that the guest tries */
};

struct lending {
	const struct policy *policy;
	struct sharing *sharing;
	struct channel *config;
	struct strings places;
	struct strings shown; /* to the user */
};

static void share(struct lending *lending, const char *real, const char *place)
{
	const struct strings *writable = &lending->policy->writable;
	struct sharing *sharing = lending->sharing;

	if (!strings_add_once(&lending->places, place))
		return;
	if (lending->places.count > TOOL_SHARE_LIMIT)
		die("the tools take more than %d shares; lend fewer", TOOL_SHARE_LIMIT);
	for (size_t i = 0; i < writable->count; i++)
		if (path_beneath(real, writable->items[i]))
			die("cannot lend %s: it holds %s, which tasks write; install the tool in a "
			    "folder of its own",
			    real, writable->items[i]);
	sharing_add(sharing, SHARE_READ, real);

	struct share *added = &sharing->shares[sharing->count - 1];

	added->is_tool = true;
	shares_check_denials(lending->policy, added);
	guest_config_put_pair(lending->config, GUEST_PLACE, added->name, place);
}

/* The guest drops the variable if `program` cannot run there. */
static void put_variable(struct lending *lending, const char *program, const char *variable)
{
	guest_config_put_pair(lending->config, GUEST_TOOL, program, variable);
}

static void put_on_path(struct lending *lending, const char *program, const char *folder)
{
	AUTO_FREE char *variable = xformat("PATH=%s:$PATH", folder);

	if (strpbrk(folder, ":$"))
		die("cannot put %s on PATH, for the : or $ in it; rename that folder", folder);
	put_variable(lending, program, variable);
}

static void lend_root(struct lending *lending, const char *folder, const struct layout *layout,
		      const char *program)
{
	AUTO_FREE char *outlier = root_find_outlier(folder, layout);
	AUTO_FREE char *variable =
		layout && layout->variable ? xformat("%s=%s", layout->variable, folder) : NULL;

	share(lending, folder, folder);
	if (outlier)
		share(lending, outlier, outlier);
	if (variable)
		put_variable(lending, program, variable);
	if (layout && layout->setting)
		put_variable(lending, program, layout->setting);
}

static void put_forwarder(struct lending *lending, const char *folder, const char *name,
			  const char *program)
{
	AUTO_FREE char *place = path_join(folder, name), *quoted = text_quote(program);
	AUTO_FREE char *script = xformat("#!/bin/sh\nexec %s \"$@\"\n", quoted);

	guest_config_put_pair(lending->config, GUEST_FILE, place, script);
}

/* Makes it the command of that name in `folder`. Returns its path in the guest, to be freed. */
static char *lend_command(struct lending *lending, const struct root *root, const char *folder,
			  const char *name)
{
	char *place = root->folder ? xstrdup(root->program) : path_join(folder, name);

	if (root->folder) {
		lend_root(lending, root->folder, root->layout, root->program);
		put_forwarder(lending, folder, name, root->program);
	} else {
		share(lending, root->program, place);
	}
	return place;
}

static void lend_siblings(struct lending *lending, const char *program, const char *folder)
{
	const struct tool_kind *kind = tool_kind_find(path_last_name(program));
	AUTO_STRINGS struct strings names = {};

	strings_add_split(&names, kind ? kind->siblings ?: "" : "", " ");
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *beside = path_folder(program),
			       *path = path_join(beside, names.items[i]);

		if (access(path, X_OK) < 0 || path_touches(&lending->policy->writable, path))
			continue;

		AUTO_ROOT root = root_of_program(path);

		free(lend_command(lending, &root, folder, names.items[i]));
	}
}

static void lend_program(struct lending *lending, const char *program)
{
	const char *name = path_last_name(program);
	AUTO_ROOT root = root_of_program(program);
	AUTO_FREE char *beside = path_folder(root.program), *folder = xformat(LENT "/%s/bin", name);

	strings_add_once(&lending->shown, root.folder ?: root.program);
	if (root.folder && equal(name, path_last_name(root.program)) &&
	    (!root.layout->is_private || after_prefix(name, "python"))) {
		lend_root(lending, root.folder, root.layout, root.program);
		put_on_path(lending, root.program, beside);
		return;
	}

	AUTO_FREE char *in_guest = lend_command(lending, &root, folder, name);

	lend_siblings(lending, root.folder ? program : root.program, folder);
	put_on_path(lending, in_guest, folder);
}

static void lend_folder(struct lending *lending, const char *given)
{
	AUTO_FREE char *above = path_folder(given);
	AUTO_STRINGS struct strings programs = {};
	const char *folder =
		equal(path_last_name(given), "bin") && root_find_layout(above) ? above : given;
	const char *problem = root_why_too_wide(folder);

	if (problem)
		die("cannot lend %s: %s; name one tool, as in --tool node, or its own folder",
		    given, problem);
	root_list_programs(given, PROBE_LIMIT, &programs);
	if (programs.count == 0)
		die("cannot lend %s: there is no program in it or in its bin; name the folder of "
		    "one version, or the tool, as in --tool node@22",
		    given);

	AUTO_FREE char *bin = path_folder(programs.items[0]);

	for (size_t i = 0; i < programs.count; i++)
		put_variable(lending, programs.items[i], "");
	strings_add_once(&lending->shown, folder);
	lend_root(lending, folder, root_find_layout(folder), "");
	put_on_path(lending, "", bin);
}

/* What lies in the workspace is there already, or will be once the task has made it. */
static void lend_path(struct lending *lending, const char *path)
{
	AUTO_FREE char *real = path_real(path), *bin = real ? path_join(real, "bin") : NULL;
	struct stat status;

	if (!real)
		die("cannot lend %s: %m; name a folder that exists, or a tool such as node", path);
	if (path_escapes(&lending->policy->writable, path))
		die("--tool %s leads out of the workspace by a symlink in it; name its real path",
		    path);
	if (path_touches(&lending->policy->writable, path)) {
		put_on_path(lending, "", real);
		put_on_path(lending, "", bin);
	} else if (stat(path, &status) < 0) {
		die("cannot lend %s: %m; name a folder that exists, or a tool such as node", path);
	} else if (S_ISDIR(status.st_mode)) {
		lend_folder(lending, real);
	} else if (program_is_at(path)) {
		lend_program(lending, path);
	} else {
		die("cannot lend %s: it is neither a folder nor a program", path);
	}
}

/* The host's own copy of the agent may lie beside a lent Node.js. */
static void keep_agent_first(struct lending *lending, const char *name)
{
	AUTO_FREE char *launcher = xformat(GUEST_AGENT_COMMANDS "/%s", name);

	put_forwarder(lending, LENT "/agent", name, launcher);
	put_on_path(lending, "", LENT "/agent");
}

void tools_lend(const struct policy *policy, struct sharing *sharing, struct channel *config)
{
	AUTO_LOANS loans = loans_choose(policy, &policy->tools);
	struct lending lending = { policy, sharing, config };
	unsigned said = 0;

	for (size_t i = 0; i < loans.notices.count && !policy->quiet; i++)
		say_limited(&said, "%s", loans.notices.items[i]);
	for (size_t i = loans.paths.count; i-- > 0;)
		lend_path(&lending, loans.paths.items[i]);
	if (policy->agent.name && loans.paths.count > 0)
		keep_agent_first(&lending, policy->agent.name);

	AUTO_FREE char *shown = strings_join(&lending.shown, ", ");

	if (lending.shown.count > 0 && !policy->quiet)
		say("lending %s, read-only", shown);
	strings_free(&lending.places);
	strings_free(&lending.shown);
}
