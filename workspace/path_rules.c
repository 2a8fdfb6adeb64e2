#include "workspace/path_rules.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/tools.h"
#include "protocol/tree.h"

enum {
	MARK_BYTES_LIMIT = 128 * MIB
};

bool path_rules_holds_packages(const char *name)
{
	return equal(name, "node_modules") || equal(name, "site-packages") ||
	       equal(name, "dist-packages");
}

static char *lower_case(const char *path)
{
	char *copy = xstrdup(path);

	for (char *c = copy; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return copy;
}

static const struct mark *find_mark(struct path_rules *rules, const char *path)
{
	AUTO_FREE char *key = rules->marks.bytes > 0 ? lower_case(path) : NULL;

	return key ? path_table_find(&rules->marks, key) : NULL;
}

/* The folders on the way to a mark have one too, with no zone. */
static struct mark *add_mark(struct path_rules *rules, const char *path)
{
	AUTO_FREE char *key = lower_case(path);
	struct mark *mark = path_table_find(&rules->marks, key);

	if (mark || rules->marks.bytes + rules->cause_files.bytes > MARK_BYTES_LIMIT)
		return mark;
	mark = path_table_add(&rules->marks, key, sizeof(*mark));
	for (char *slash; (slash = strrchr(key, '/')) && slash > key;) {
		*slash = '\0';
		if (path_table_find(&rules->marks, key))
			break;
		path_table_add(&rules->marks, key, sizeof(*mark));
	}
	return mark;
}

static const char *keep_cause_file(struct path_rules *rules, const char *file)
{
	return path_table_key(path_table_find(&rules->cause_files, file)
				      ?: path_table_add(&rules->cause_files, file, 0));
}

bool path_rules_mark(struct path_rules *rules, const char *path, struct mark mark)
{
	struct mark *kept = add_mark(rules, path);

	if (!kept)
		return false;
	/* The latest of the strictest, so that the line is that of the file as it is now. */
	if (mark.cause.file && (mark.zone || mark.file_zone || mark.hidden || mark.reported) &&
	    MAX(mark.zone, mark.file_zone) >= MAX(kept->zone, kept->file_zone)) {
		kept->cause = mark.cause;
		kept->cause.file = keep_cause_file(rules, mark.cause.file);
	}
	/* What --unprotect can lift must not take the place of a repository's rules. */
	kept->zone = MAX(kept->zone, mark.zone) == ZONE_REFERENCED &&
				     MIN(kept->zone, mark.zone) != ZONE_OPEN &&
				     kept->zone != mark.zone
			     ? ZONE_AGENT
			     : zone_merge(kept->zone, mark.zone);
	kept->file_zone = MAX(kept->file_zone, mark.file_zone);
	kept->hidden |= mark.hidden;
	kept->reported |= mark.reported;
	return true;
}

struct mark path_rules_find_mark(struct path_rules *rules, const char *path)
{
	const struct mark *mark = find_mark(rules, path);

	return mark ? *mark : (struct mark){};
}

void path_rules_free(struct path_rules *rules)
{
	path_table_free(&rules->marks);
	path_table_free(&rules->cause_files);
}

static const char *in_workspace(const struct path_rules *rules, const char *path)
{
	return path_beneath(sharing_workspace(rules->sharing), path);
}

/* What a pattern with a slash is matched against. Outside the workspace it starts at the root. */
static const char *from_top(const struct path_rules *rules, const char *path)
{
	return in_workspace(rules, path) ?: path + 1;
}

bool path_rules_is_lifted(const struct path_rules *rules, const char *path)
{
	FOR_EACH_PATTERN(lifted, &rules->sharing->protection.lifted_paths)
		if (path_beneath(lifted, *lifted == '/' ? path : in_workspace(rules, path) ?: ""))
			return true;
	return false;
}

bool path_rules_pass_through(const struct path_rules *rules, const char *path)
{
	const struct protection *protection = &rules->sharing->protection;
	const char *inside = from_top(rules, path);

	return glob_match(&protection->protect, inside, NULL) == GLOB_PASSES_THROUGH ||
	       glob_match(&protection->hide, inside, NULL) == GLOB_PASSES_THROUGH;
}

/* A bare repository can have any name, so the host is asked, but only about names that matter. */
static bool is_in_bare_repository(const struct path_rules *rules, const char *path, enum zone zone,
				  enum zone in_git)
{
	if (!rules->is_repository || zone_is_protected(zone) ||
	    (in_git != ZONE_GIT_CONFIG && in_git != ZONE_GIT_HOOKS && in_git != ZONE_HOST_RUN) ||
	    in_git == zone || (in_git == ZONE_HOST_RUN && zone == ZONE_GIT_REFS))
		return false;

	AUTO_FREE char *folder = path_folder(path);

	return rules->is_repository(rules, folder);
}

static void apply_name(const struct path_rules *rules, struct path_info *info, enum zone parent,
		       const char *path)
{
	uint32_t lifted = rules->sharing->protection.lifted;
	const char *name = path_last_name(path);
	struct name_meaning meaning = name_classify(parent, name, lifted);
	struct name_meaning in_git = name_classify(ZONE_GIT, name, lifted);

	if (is_in_bare_repository(rules, path, meaning.any_case, in_git.any_case))
		meaning = in_git;
	if (meaning.any_case != meaning.zone && rules->ignores_case &&
	    rules->ignores_case(rules, path))
		meaning.zone = meaning.any_case;
	else if (meaning.looks_alike)
		info->likeness = MAX(info->likeness, meaning.any_case);

	/* Packages have these names, and the tools do not look for themselves in there. */
	if (info->in_package && meaning.zone == ZONE_MISE)
		meaning.zone = ZONE_OPEN;
	info->zone = meaning.zone;
	if (meaning.zone == ZONE_JJ_REPO)
		info->file_zone = ZONE_HOST_RUN;
	/* A worktree's folder may have any name, which a file there may not. */
	if (parent == ZONE_GIT_WORKTREES && zone_is_protected(zone_step(ZONE_OPEN, name, lifted)))
		info->file_zone = ZONE_AGENT;
	if (meaning.any_case > parent || !zone_is_protected(MAX(parent, info->likeness)))
		if (meaning.lift || zone_is_protected(meaning.zone) || !info->likeness)
			info->cause = (struct cause){ .lift = meaning.lift };
}

/* The place in a policy file of the pattern that matches. */
static const char *find_place(const struct protection *protection, const char *inside,
			      const char *name)
{
	FOR_EACH_ALIAS(pair, &protection->places)
		if (glob_match_one(pair.path, inside, name) == GLOB_MATCHES)
			return pair.other;
	return NULL;
}

static void apply_patterns(const struct path_rules *rules, struct path_info *info, const char *path)
{
	const struct protection *protection = &rules->sharing->protection;
	const char *inside = from_top(rules, path);
	/* A name such as *.lock is not meant for git's own files. */
	const char *name =
		zone_is_git(info->zone) && info->zone != ZONE_GIT ? NULL : path_last_name(path);
	enum glob_match protect = glob_match(&protection->protect, inside, name);
	enum glob_match hide = glob_match(&protection->hide, inside, name);
	enum glob_match hooks =
		glob_match(&rules->hook_folders, name && !info->in_package ? inside : NULL, NULL);

	if (hide == GLOB_MATCHES || (protect == GLOB_MATCHES && info->zone < ZONE_USER))
		info->cause = (struct cause){ find_place(protection, inside, name) };
	if (protect == GLOB_MATCHES)
		info->zone = MAX(info->zone, ZONE_USER);
	if (hooks == GLOB_MATCHES && info->zone < ZONE_HOST_RUN) {
		info->zone = ZONE_HOST_RUN;
		info->cause = (struct cause){ .lift = LIFT_GIT_HOOKS };
	}
	info->hidden |= hide == GLOB_MATCHES;
	info->no_symlink = protect == GLOB_PASSES_THROUGH || hide == GLOB_PASSES_THROUGH ||
			   hooks == GLOB_PASSES_THROUGH;
	info->marked |= glob_match(&protection->protect, inside, NULL) == GLOB_MATCHES;
}

/* ZONE_REFERENCED stays out of `zone`, so that lifting it uncovers the rules beneath. */
static void apply_mark(struct path_info *info, const struct mark *mark)
{
	enum zone strictest = MAX(mark->zone, mark->file_zone);

	/* What has its zone by its own name needs no other cause. */
	if (mark->cause.file && (mark->hidden || strictest > info->zone ||
				 (!zone_is_protected(info->zone) && mark->reported) ||
				 (strictest == info->zone && info->cause.lift == LIFT_GIT_HOOKS)))
		info->cause = mark->cause;
	if (mark->zone == ZONE_REFERENCED)
		info->likeness = MAX(info->likeness, ZONE_REFERENCED);
	else
		info->zone = zone_merge(info->zone, mark->zone);
	info->file_zone = MAX(info->file_zone, mark->file_zone);
	info->hidden |= mark->hidden;
	info->reported |= mark->reported;
	info->marked |= mark->zone != ZONE_OPEN || mark->hidden;
	info->no_symlink = true;
}

static void apply_lift(const struct path_rules *rules, struct path_info *info, const char *path)
{
	info->no_symlink |= info->likeness != ZONE_OPEN;
	if ((!info->likeness && info->file_zone != ZONE_REFERENCED) ||
	    !path_rules_is_lifted(rules, path))
		return;
	info->likeness = ZONE_OPEN;
	if (info->file_zone == ZONE_REFERENCED)
		info->file_zone = ZONE_OPEN;
	info->reported = true;
}

/* The project's rules have no say here, and a file that is no transcript may be configuration. */
static struct path_info transcript_info(const struct path_rules *rules, const char *path)
{
	bool known = glob_match(&rules->sharing->transcript_names, NULL, path_last_name(path)) ==
		     GLOB_MATCHES;

	return (struct path_info){ .file_zone = known ? ZONE_OPEN : ZONE_AGENT,
				   .writable = true,
				   .no_symlink = true,
				   .in_transcripts = true };
}

/* By this path alone, whatever others the file has. */
static struct path_info step_alone(struct path_rules *rules, const struct path_info *folder,
				   const char *path)
{
	if (folder->in_transcripts)
		return transcript_info(rules, path);

	const char *name = path_last_name(path);
	const struct mark *mark = find_mark(rules, path);
	struct path_info info = {
		.likeness = folder->likeness,
		.cause = folder->cause,
		.reason = folder->reason,
		.tool = folder->tool,
		.writable = folder->writable,
		.hidden = folder->hidden,
		.reported = folder->reported,
		.marked = folder->marked,
		.in_package = folder->holds_packages || folder->in_package,
	};

	info.holds_packages = path_rules_holds_packages(name);
	apply_name(rules, &info, folder->zone, path);
	apply_patterns(rules, &info, path);
	if (mark)
		apply_mark(&info, mark);
	apply_lift(rules, &info, path);
	info.escapes = info.in_package && info.writable && !mark && !info.marked &&
		       path_info_zone(folder, S_IFDIR) == ZONE_OPEN && !folder->hidden &&
		       (info.hidden || info.likeness ||
			(info.zone != ZONE_OPEN && info.zone != ZONE_GIT_CONFIG &&
			 info.zone != ZONE_GIT_HOOKS && info.cause.lift != LIFT_CONFIG_WORKTREE));
	if (strncasecmp(name, TREE_HOST_STAGING_PREFIX, strlen(TREE_HOST_STAGING_PREFIX)) == 0) {
		info.hidden = true;
		info.escapes = false;
		info.reason = "hutch keeps that name for its own files";
	}
	if (info.tool && tool_may_hold_credentials(path_beneath(info.tool, path) ?: "")) {
		info.hidden = true;
		info.reason = "a tool may keep credentials there";
	}
	return info;
}

typedef struct path_info step_function(struct path_rules *rules, const struct path_info *folder,
				       const char *path);

static struct path_info walk(struct path_rules *rules, const struct share *share, const char *path,
			     step_function *step)
{
	AUTO_FREE char *prefix = xstrdup(path);
	struct path_info info = { .tool = share->is_tool ? share->path : NULL,
				  .writable = share->kind != SHARE_READ,
				  .in_transcripts = share->kind == SHARE_TRANSCRIPTS };
	const struct mark *mark = info.writable ? find_mark(rules, share->path) : NULL;

	if (info.writable && !info.in_transcripts)
		info.zone =
			share->kind == SHARE_GIT
				? ZONE_GIT
				: zone_of_workspace(share->path, rules->sharing->protection.lifted);
	if (mark && mark->zone)
		apply_mark(&info, mark);
	if (equal(path, share->path))
		return info;
	for (char *end = equal(share->path, "/") ? prefix : prefix + strlen(share->path); *end;) {
		end = strchrnul(end + 1, '/');

		char next = *end;

		*end = '\0';
		info = step(rules, &info, prefix);
		*end = next;
	}
	return info;
}

/* `other` is another path of the same file. Only its own path gets git's vetted changes. */
static void apply_alias(struct path_rules *rules, struct path_info *info, const char *other)
{
	const struct share *share = sharing_find_writable(rules->sharing, other);
	struct path_info there = { zone_of_workspace(other, rules->sharing->protection.lifted) };

	if (share)
		there = walk(rules, share, other, step_alone);
	if (zone_is_git(there.zone) && there.zone != info->zone) {
		there.zone = ZONE_AGENT;
		there.reason = "it is a second mount of a repository";
	}
	if (there.hidden || path_info_zone(&there, S_IFREG) > path_info_zone(info, S_IFREG) ||
	    (there.reported && !info->cause.file)) {
		info->cause = there.cause;
		info->reason = there.reason;
	}
	if (zone_is_protected(there.zone))
		info->zone = MAX(info->zone, there.zone);
	info->file_zone = MAX(info->file_zone, there.file_zone);
	info->likeness = MAX(info->likeness, there.likeness);
	info->hidden |= there.hidden;
	info->reported |= there.reported;
	info->no_symlink |= there.no_symlink || there.zone != ZONE_OPEN;
	if (there.hidden || zone_is_protected(path_info_zone(&there, S_IFREG)))
		info->marked |= !info->escapes;
}

/* A whole share that is also mounted elsewhere is common, and has the same names there. */
static bool can_matter(const struct sharing *sharing, struct alias alias)
{
	const struct share *share = sharing_find_writable(sharing, alias.path);

	return !share || !equal(share->path, alias.path) ||
	       sharing_find_writable(sharing, alias.other);
}

static void apply_aliases(struct path_rules *rules, struct path_info *info, const char *path,
			  const struct patterns *aliases)
{
	FOR_EACH_ALIAS(alias, aliases) {
		const char *rest = path_beneath(alias.path, path);
		AUTO_FREE char *other = rest && can_matter(rules->sharing, alias)
						? path_join(alias.other, rest)
						: NULL;

		if (other)
			apply_alias(rules, info, other);
	}
}

struct path_info path_rules_step(struct path_rules *rules, const struct path_info *folder,
				 const char *path)
{
	struct path_info info = step_alone(rules, folder, path);

	if (!info.writable || info.in_transcripts)
		return info;
	apply_aliases(rules, &info, path, &rules->sharing->aliases);
	apply_aliases(rules, &info, path, &rules->linked_folders);
	if (rules->overflowed) {
		info.zone = ZONE_AGENT;
		info.marked = true;
		info.reason = "configuration points to too many files for any to be writable";
	}
	return info;
}

/* A listing has no short names, but a guest may ask for one. */
static struct path_info step_by_any_name(struct path_rules *rules, const struct path_info *folder,
					 const char *path)
{
	struct path_info info = path_rules_step(rules, folder, path);

	if (info.writable && rules->is_short_name && name_is_short(path_last_name(path)) &&
	    rules->is_short_name(rules, path)) {
		info.hidden = true;
		info.escapes = false;
		info.reason = "it is another file's short name";
	}
	return info;
}

struct path_info path_rules_lookup(struct path_rules *rules, const struct share *share,
				   const char *path)
{
	return share ? walk(rules, share, path, step_by_any_name) : (struct path_info){};
}

enum zone path_info_zone(const struct path_info *info, mode_t type)
{
	enum zone zone = info->likeness ? MAX(info->zone, ZONE_REFERENCED) : info->zone;

	return S_ISDIR(type) ? zone : MAX(zone, info->file_zone);
}
