#include "supervisor/guest_git_user.h"

#include <ctype.h>
#include <fnmatch.h>

#include "supervisor/guest_config.h"
#include "supervisor/guest_git.h"
#include "supervisor/image_source.h"
#include "workspace/git/config.h"

#define WITHHELD_ALIAS \
	"!echo 'hutch: this alias stays on the host, since it could hold a secret' >&2; false"

enum {
	TOKEN_LENGTH = 20
};

/* Patterns for keys, with spaces between them. None names a program, a file or a server. */
static const char identity_keys[] =
	"user.name user.email author.name author.email committer.name committer.email";
static const char inert_keys[] =
	"advice.* alias.* apply.whitespace apply.ignorewhitespace blame.date blame.showemail "
	"branch.autosetupmerge branch.autosetuprebase branch.sort checkout.defaultremote "
	"clean.requireforce color.* column.* commit.cleanup commit.status commit.verbose "
	"core.abbrev core.autocrlf core.commentchar core.eol core.quotepath core.safecrlf "
	"core.whitespace diff.algorithm diff.colormoved diff.colormovedws diff.context "
	"diff.indentheuristic diff.interhunkcontext diff.mnemonicprefix diff.noprefix "
	"diff.renamelimit diff.renames diff.submodule diff.wserrorhighlight diff.*.xfuncname "
	"fetch.all fetch.prune fetch.prunetags fetch.recursesubmodules filter.*.required "
	"format.pretty format.signoff grep.* init.defaultbranch lfs.fetchexclude lfs.fetchinclude "
	"lfs.locksverify lfs.skipdownloaderrors log.abbrevcommit log.date log.decorate log.follow "
	"merge.autostash merge.conflictstyle merge.ff merge.log merge.renamelimit "
	"merge.renormalize pretty.* pull.ff pull.rebase push.autosetupremote push.default "
	"push.followtags push.recursesubmodules rebase.abbreviatecommands rebase.autosquash "
	"rebase.autostash rebase.missingcommitscheck rebase.updaterefs remote.pushdefault "
	"rerere.autoupdate rerere.enabled stash.* status.* submodule.recurse tag.sort "
	"user.useconfigonly versionsort.suffix";

/* Patterns for a value, between two spaces, that has a URL, a login or a path on the host. */
static const char *const private_values[] = { "*://*", "*:*@*.*:*", "*[ =\"']/[a-z]*", "*~/*" };

/* The same for an alias that runs a shell command, or sets something. */
static const char *const private_aliases[] = {
	" [!a-z]*",	  "* --exec*",	   "*rebase* -x*",
	"*tool* -x*",	  "*cmd[= ]*",	   "*submodule*foreach*",
	"*bisect* run *", "*-pack[= ]*",   "*clone* -[cu]*",
	"*--config*",	  " config *.* *", "*pass*=*",
	"*-pass *",	  "*token*",
};

static const struct {
	const char *key, *name;
} files[] = { { "core.excludesfile", "ignore" }, { "core.attributesfile", "attributes" } };

static bool is_listed(const char *keys, const char *key)
{
	AUTO_FREE char *copy = xstrdup(keys);

	for (char *rest = copy; rest;)
		if (fnmatch(strsep(&rest, " "), key, 0) == 0)
			return true;
	return false;
}

static bool has_token(const char *value)
{
	size_t run = 0;

	for (; *value && run < TOKEN_LENGTH; value++)
		run = isalnum((unsigned char)*value) || *value == '_' ? run + 1 : 0;
	return run == TOKEN_LENGTH;
}

static bool may_be_private(const char *value, bool is_alias)
{
	AUTO_FREE char *padded = xformat(" %s ", value + strspn(value, " \t\n"));

	for (char *space; (space = strpbrk(padded, "\t\n"));)
		*space = ' ';
	FOR_EACH(pattern, private_values)
		if (fnmatch(*pattern, padded, FNM_CASEFOLD) == 0)
			return true;
	FOR_EACH(pattern, private_aliases)
		if (is_alias && fnmatch(*pattern, padded, FNM_CASEFOLD) == 0)
			return true;
	return has_token(value);
}

/* NULL if the guest gets none. */
static const char *value_for_guest(const struct policy *policy, const char *key, const char *value)
{
	bool is_alias = after_prefix(key, "alias.");

	if (!is_listed(inert_keys, key))
		return is_listed(identity_keys, key) ? value : NULL;
	if (may_be_private(value, is_alias))
		return is_alias ? WITHHELD_ALIAS : NULL;
	/* Before 2.35 git cannot even switch branches with that, and an image may have any git. */
	if (equal(key, "merge.conflictstyle") && equal(value, "zdiff3") &&
	    !image_is_default(policy))
		return "diff3";
	return value;
}

void guest_git_user_describe(struct buffer *file, struct channel *config, struct git_user *user,
			     const struct policy *policy)
{
	for (size_t i = 0; i < user->settings.count; i++) {
		const char *setting = user->settings.items[i];
		AUTO_FREE char *key = xstrndup(setting, strcspn(setting, "\n"));
		const char *value = value_for_guest(policy, key, git_setting_value(setting, key));

		if (value)
			git_config_append(file, key, value);
	}
	FOR_EACH(entry, files) {
		const char *value = git_settings_find(&user->settings, entry->key);
		AUTO_FREE char *path = xformat("/etc/git/%s", entry->name);
		AUTO_BUFFER struct buffer content = {};

		/* A relative path starts at the top of a working tree, which the guest has. */
		if (value && !strchr("/~%", *value)) {
			git_config_append(file, entry->key, value);
		} else if ((!value || *value) &&
			   git_user_read_file(user, policy, value, entry->name, &content)) {
			guest_config_put_pair(config, GUEST_FILE, path, content.data ?: "");
			git_config_append(file, entry->key, path);
		}
	}
}
