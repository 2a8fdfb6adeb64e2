#include "workspace/path_rules.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"

enum {
	MARK_LIMIT = 100000
};

static const char *const package_folders[] = { "node_modules", "site-packages", "dist-packages" };

/* The folders on the way to a mark have an entry too, with no zone. */
struct marked_path {
	struct table_link link;
	struct mark mark;
	char path[]; /* in lower case */
};

static char *lower_case(const char *path)
{
	char *copy = xstrdup(path);

	for (char *c = copy; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return copy;
}

static struct marked_path *find_entry(struct path_rules *rules, const char *path, bool create)
{
	if (rules->marks.count == 0 && !create)
		return NULL;

	AUTO_FREE char *key = lower_case(path);
	uint64_t hash = table_hash(&rules->marks, 0, key);
	size_t size = strlen(key) + 1;

	for (struct table_link *link = NULL; (link = table_next(&rules->marks, link, hash));)
		if (equal(container_of(link, struct marked_path, link)->path, key))
			return container_of(link, struct marked_path, link);
	if (!create || rules->marks.count == MARK_LIMIT)
		return NULL;

	struct marked_path *entry = xalloc(sizeof(*entry) + size);

	memcpy(entry->path, key, size);
	table_add(&rules->marks, &entry->link, hash);
	return entry;
}

bool path_rules_mark(struct path_rules *rules, const char *path, struct mark mark)
{
	AUTO_FREE char *folder = xstrdup(path);

	for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
		*slash = '\0';
		if (!find_entry(rules, folder, true))
			return false;
	}

	struct marked_path *entry = find_entry(rules, path, true);

	if (entry)
		entry->mark = (struct mark){ MAX(entry->mark.zone, mark.zone),
					     MAX(entry->mark.file_zone, mark.file_zone) };
	return entry;
}

struct mark path_rules_find_mark(struct path_rules *rules, const char *path)
{
	const struct marked_path *entry = find_entry(rules, path, false);

	return entry ? entry->mark : (struct mark){};
}

static void free_entry(struct table_link *link)
{
	free(container_of(link, struct marked_path, link));
}

void path_rules_free(struct path_rules *rules)
{
	table_clear(&rules->marks, free_entry);
}

/*
 * A bare repository can have any name, so the host is asked, but only about the names that matter.
 */
static enum zone zone_by_name(const struct path_rules *rules, enum zone parent, const char *path)
{
	uint32_t lifted = rules->sharing->protection.lifted;
	const char *name = path_last_name(path);
	enum zone zone = zone_step(parent, name, lifted);

	if (!rules->is_repository || zone_is_protected(zone))
		return zone;

	enum zone in_git = zone_step(ZONE_GIT, name, lifted);

	if (in_git == zone ||
	    (in_git != ZONE_GIT_CONFIG && in_git != ZONE_GIT_HOOKS && !zone_is_protected(in_git)))
		return zone;

	AUTO_FREE char *folder = path_folder(path);

	return rules->is_repository(rules, folder) ? in_git : zone;
}

static void apply_patterns(const struct path_rules *rules, struct path_info *info, const char *path)
{
	const struct protection *protection = &rules->sharing->protection;
	const char *inside = path_beneath(sharing_workspace(rules->sharing), path);
	/* A name such as *.lock is not meant for git's own files. */
	const char *name =
		zone_is_git(info->zone) && info->zone != ZONE_GIT ? NULL : path_last_name(path);
	enum glob_match protect = glob_match(&protection->protect, inside, name);
	enum glob_match hide = glob_match(&protection->hide, inside, name);
	enum glob_match hooks =
		glob_match(&rules->hook_folders, name && !info->in_package ? inside : NULL, NULL);

	if (protect == GLOB_MATCHES)
		info->zone = MAX(info->zone, ZONE_USER);
	if (hooks == GLOB_MATCHES)
		info->zone = MAX(info->zone, ZONE_HOST_RUN);
	info->hidden |= hide == GLOB_MATCHES;
	info->no_symlink = protect == GLOB_PASSES_THROUGH || hide == GLOB_PASSES_THROUGH ||
			   hooks == GLOB_PASSES_THROUGH;
	info->marked |= glob_match(&protection->protect, inside, NULL) == GLOB_MATCHES;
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

struct path_info path_rules_step(struct path_rules *rules, const struct path_info *folder,
				 const char *path)
{
	if (folder->in_transcripts)
		return transcript_info(rules, path);

	const struct marked_path *entry = find_entry(rules, path, false);
	struct path_info info = {
		.zone = zone_by_name(rules, folder->zone, path),
		.writable = folder->writable,
		.hidden = folder->hidden,
		.marked = folder->marked,
		.in_package = folder->holds_packages || folder->in_package,
	};

	FOR_EACH(name, package_folders)
		info.holds_packages |= equal(path_last_name(path), *name);
	apply_patterns(rules, &info, path);
	if (entry) {
		info.zone = MAX(info.zone, entry->mark.zone);
		info.file_zone = entry->mark.file_zone;
		info.marked |= entry->mark.zone != ZONE_OPEN;
		info.no_symlink = true;
	}
	info.escapes = info.in_package && info.writable && !entry && !info.marked &&
		       folder->zone == ZONE_OPEN && !folder->hidden &&
		       (zone_step(ZONE_OPEN, path_last_name(path),
				  rules->sharing->protection.lifted) != ZONE_OPEN ||
			info.zone == ZONE_USER || info.hidden);
	return info;
}

struct path_info path_rules_lookup(struct path_rules *rules, const struct share *share,
				   const char *path)
{
	if (!share)
		return (struct path_info){};

	AUTO_FREE char *prefix = xstrdup(path);
	struct path_info info = { .writable = share->kind != SHARE_READ,
				  .in_transcripts = share->kind == SHARE_TRANSCRIPTS };

	if (info.writable && !info.in_transcripts)
		info.zone =
			share->kind == SHARE_GIT
				? ZONE_GIT
				: zone_of_workspace(share->path, rules->sharing->protection.lifted);
	if (info.writable)
		info.zone = MAX(info.zone, path_rules_find_mark(rules, share->path).zone);
	if (equal(path, share->path))
		return info;
	for (char *end = equal(share->path, "/") ? prefix : prefix + strlen(share->path); *end;) {
		end = strchrnul(end + 1, '/');

		char next = *end;

		*end = '\0';
		info = path_rules_step(rules, &info, prefix);
		*end = next;
	}
	return info;
}

enum zone path_info_zone(const struct path_info *info, mode_t type)
{
	return S_ISDIR(type) ? info->zone : MAX(info->zone, info->file_zone);
}
