/* The settings of what is shared, and on what terms. */
#include <strings.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/settings.h"
#include "protocol/folders.h"

/* For refusals to name. `size` is what the list had before the entry that is being applied. */
static void keep_place(struct policy *policy, const struct patterns *patterns, size_t size)
{
	const struct entry *entry = &policy->entries[policy->entry_count - 1];

	if (patterns->size > size && !entry_is_flag(entry))
		aliases_add(&policy->protection.places, patterns->text + size, entry->place);
}

/* A whole path into the workspace, as from $PWD/.env, means that file. */
static const char *add_glob(struct policy *policy, struct patterns *patterns, const char *value)
{
	AUTO_FREE char *folder = path_folder(value);
	AUTO_FREE char *real = *value == '/' ? path_real(folder) : NULL;
	const char *inside =
		real && policy->workspace ? path_beneath(policy->workspace, real) : NULL;
	AUTO_FREE char *anchored = inside ? xformat("/%s/%s", inside, path_last_name(value)) : NULL;
	size_t size = patterns->size;
	const char *problem = glob_add(patterns, anchored ?: value);

	keep_place(policy, patterns, size);
	return problem;
}

const char *setting_protect(struct policy *policy, const char *value)
{
	return add_glob(policy, &policy->protection.protect, value);
}

const char *setting_hide(struct policy *policy, const char *value)
{
	return add_glob(policy, &policy->protection.hide, value);
}

#define LIFTS                                                                                      \
	"git-hooks, config.worktree, .envrc, .idea, .husky, lefthook, pre-commit, .devcontainer, " \
	"code-workspace, .zed, mise, .jj, .hg, .sl, or .vscode/ and tasks.json, settings.json, "   \
	"launch.json or mcp.json"

/* A policy may serve many projects, so a path need not exist, unless it looks like a slip. */
static bool is_misspelled_lift(const char *value)
{
	for (enum lift lift = LIFT_NEVER + 1; lift < LIFT_COUNT; lift++)
		if (text_distance(value, lift_name(lift)) <= strlen(lift_name(lift)) / 5)
			return true;
	return !strpbrk(value, "./");
}

static const char *lift_path(struct policy *policy, const char *value)
{
	const char *workspace = policy->workspace ?: "/";
	AUTO_FREE char *written = path_join(workspace, value), *folder = path_folder(written);
	AUTO_FREE char *real = *value == '/' ? path_real(folder) : NULL;
	AUTO_FREE char *path = real ? path_join(real, path_last_name(written)) : xstrdup(written);
	const char *inside = path_beneath(workspace, path);
	enum zone zone = zone_of_workspace(inside ?: path, 0);

	if (zone == ZONE_AGENT)
		return "agent configuration is never writable; edit it on the host";
	if (zone == ZONE_GIT || zone == ZONE_GIT_CONFIG)
		return "git's settings are always vetted; change them on the host, or for its "
		       "hooks write git-hooks";
	if (zone == ZONE_HOST_RUN || zone == ZONE_GIT_HOOKS || zone == ZONE_VSCODE)
		return "the host runs that, so it is lifted by name; write " LIFTS;
	if (strpbrk(value, "*?") || *value == '~' || (inside ? !*inside : *value != '/'))
		return "write the path of one file or folder within the workspace, without "
		       "wildcards";
	if (is_misspelled_lift(value) && lstat(path, &(struct stat){}) < 0)
		return "write a path such as ./FILE, or " LIFTS;
	return patterns_append(&policy->protection.lifted_paths, inside ?: path)
		       ? NULL
		       : "the paths take more than 16 KiB";
}

const char *setting_unprotect(struct policy *policy, const char *value)
{
	for (enum lift lift = LIFT_NEVER + 1; lift < LIFT_COUNT; lift++)
		if (strcasecmp(value, lift_name(lift)) == 0) {
			policy->protection.lifted |= (uint32_t)BIT(lift);
			return NULL;
		}
	return lift_path(policy, value);
}

const char *setting_read(struct policy *policy, const char *value)
{
	strings_add_once(&policy->reads, value);
	return policy->reads.count > READ_SHARE_LIMIT
		       ? "there can be at most 16; share a folder that holds several"
		       : NULL;
}

const char *setting_write(struct policy *policy, const char *value)
{
	if (strchr(value, ',') && access(value, F_OK) < 0)
		return "write one folder; repeat the key for more";
	strings_add_once(&policy->writes, value);
	return policy->writes.count > WRITE_SHARE_LIMIT
		       ? "there can be at most 8; share a folder that holds several"
		       : NULL;
}

/* It is kept as a path from the home folder, which is also where a relative one starts. */
const char *setting_dotfile(struct policy *policy, const char *value)
{
	AUTO_FREE char *given = folder_home(), *home = path_join("/", given),
		       *real = path_real(home);
	AUTO_FREE char *path = path_join(home, after_prefix(value, "~/") ?: value);
	const char *inside = path_beneath(home, path) ?: path_beneath(real ?: home, path);

	if (!inside || !*inside || (*value == '~' && value[1] != '/'))
		return "write a path within your home folder, such as ~/.vimrc; for others there "
		       "is "
		       "read";
	strings_add_once(&policy->dotfiles, inside);
	return policy->dotfiles.count > DOTFILE_LIMIT
		       ? "there can be at most 16; name a folder that holds several"
		       : NULL;
}

const char *setting_local(struct policy *policy, const char *value)
{
	AUTO_FREE char *padded = xformat("/%s/", value), *plain = path_join("/", value);

	if (*value == '/' || *value == '~' || !plain[1] || strstr(padded, "/../") ||
	    strpbrk(value, "*?"))
		return "write a folder's path from the top of the workspace, without .. or "
		       "wildcards";
	strings_add_once(&policy->local_folders, plain + 1);
	return policy->local_folders.count > LOCAL_FOLDER_LIMIT ? "there can be at most 64" : NULL;
}

const char *setting_stat_cache(struct policy *policy, const char *value)
{
	return setting_set_duration(&policy->stat_cache_ms, value);
}

const char *setting_deny_read(struct policy *policy, const char *value)
{
	AUTO_FREE char *real = path_real(value);
	const char *inside =
		real && policy->workspace ? path_beneath(policy->workspace, real) : NULL;

	if (!real || strpbrk(value, "*?") || strstr(value, ", "))
		return "write one file or folder, without wildcards; repeat the key for more";

	size_t size = policy->protection.hide.size;
	const char *problem =
		inside && *inside ? glob_add_path(&policy->protection.hide, inside) : NULL;

	keep_place(policy, &policy->protection.hide, size);
	return problem;
}

const char *setting_worktree(struct policy *policy, const char *value)
{
	setting_set_text(&policy->worktree, value);
	return *value == '-' || *value == '/' || strstr(value, "..")
		       ? "that is not a name for a branch"
		       : NULL;
}

const char *setting_worktree_copy(struct policy *policy, const char *value)
{
	AUTO_FREE char *padded = xformat("/%s/", value);

	strings_add_once(&policy->worktree_copies, value);
	return *value == '/' || strstr(padded, "/../")
		       ? "write a path within the repository, from its top"
		       : NULL;
}

const char *setting_max_write(struct policy *policy, const char *value)
{
	return setting_lower_cap(&policy->protection.write_limit, value);
}
