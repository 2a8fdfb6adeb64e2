/*
 * git-lfs writes and upgrades its hooks unasked, which the guard refuses, and without them a push
 * leaves its objects behind. So it gets a folder in the guest, where each other hook leads to the
 * repository's own. Tools that install hooks object to a core.hooksPath, so that is set only for a
 * repository that uses LFS, or once the task runs git-lfs.
 */
#include "supervisor/guest_lfs.h"

#include "base/text.h"
#include "supervisor/guest_config.h"
#include "supervisor/guest_git.h"
#include "supervisor/image_source.h"
#include "workspace/git/config.h"
#include "workspace/git/lfs.h"

#define HOOKS "/tmp/.hutch-hooks"

/* It runs at the top of the working tree. git-lfs's own hooks have three lines. */
static const char make_hooks[] =
	"own=" HOOKS "; test -e .git && mkdir $own || exit\n"
	"for hook in \"$(git rev-parse --git-common-dir)\"/hooks/*; do\n"
	"  case $hook in *.sample) continue; esac\n"
	"  test -x \"$hook\" || continue\n"
	"  test $(wc -l <\"$hook\") = 3 && grep -q '^command -v git-lfs ' \"$hook\" && continue\n"
	"  printf '#!/bin/sh\\nexec \"$(git rev-parse --git-common-dir)/hooks/${0##*/}\" \"$@\"' "
	">\"$own/${hook##*/}\"\n"
	"done\n"
	"chmod +x $own/*; git -c core.hooksPath=$own lfs update\n"
	"test -x $own/pre-push && git config -f $own/config core.hooksPath $own";

void guest_lfs_append_filter(struct buffer *file, const struct policy *policy,
			     const struct git_user *user)
{
	const char *smudge = git_settings_find(&user->settings, "filter.lfs.smudge");
	bool skips = smudge && strstr(smudge, " --skip");

	git_config_append(file, "filter.lfs.required", "true");
	git_config_append(file, "filter.lfs.clean", "git-lfs clean -- %f");
	git_config_append(file, "filter.lfs.smudge",
			  skips ? "git-lfs smudge --skip -- %f" : "git-lfs smudge -- %f");
	git_config_append(file, "filter.lfs.process",
			  skips ? "git-lfs filter-process --skip" : "git-lfs filter-process");
	/* On a host without git-lfs a checkout needs no server. */
	if (!smudge)
		git_config_append(file, "lfs.skipdownloaderrors", "true");
	/* Even git status has it write an object. */
	if (policy->protection.read_only)
		git_config_append(file, "lfs.storage", "/tmp/.hutch-lfs");
}

void guest_lfs_divert_hooks(struct buffer *file, struct channel *config,
			    const struct policy *policy, const struct repository *repository)
{
	AUTO_FREE char *own = git_config_include_key(repository->common, ""),
		       *linked = git_config_include_key(repository->common, "/worktrees/*");
	AUTO_FREE char *top = text_quote(repository->top);
	AUTO_FREE char *command = xformat("(unset GIT_DIR GIT_WORK_TREE; cd %s || exit\n%s) "
					  "</dev/null >/dev/null 2>&1",
					  top, make_hooks);
	AUTO_FREE char *prelude = xformat("rm -rf " HOOKS "; %s", command);
	AUTO_FREE char *wrapper = xformat(
		"#!/bin/sh\ntest -e " HOOKS " || %s\nexec /usr/bin/git-lfs \"$@\"\n", command);

	git_config_append(file, own, HOOKS "/config");
	git_config_append(file, linked, HOOKS "/config");
	if (lfs_is_used(repository))
		channel_put_text(config, GUEST_PRELUDE, prelude);
	/* git looks in that folder first, for its commands and for filters. */
	if (image_is_default(policy))
		guest_config_put_pair(config, GUEST_FILE, "/usr/lib/git-core/git-lfs", wrapper);
}
