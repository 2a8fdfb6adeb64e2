#include "workspace/standing.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"

enum {
	MARK_LIMIT = 100000
};

static const char *const package_folders[] = { "node_modules", "site-packages", "dist-packages" };

/* The folders on the way to a mark have an entry too, with no zone. */
struct entry {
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

static struct entry *find_entry(struct judge *judge, const char *path, bool create)
{
	if (judge->marks.count == 0 && !create)
		return NULL;

	AUTO_FREE char *key = lower_case(path);
	uint64_t hash = table_hash(&judge->marks, 0, key);
	size_t size = strlen(key) + 1;

	for (struct table_link *link = NULL; (link = table_next(&judge->marks, link, hash));)
		if (equal(container_of(link, struct entry, link)->path, key))
			return container_of(link, struct entry, link);
	if (!create || judge->marks.count == MARK_LIMIT)
		return NULL;

	struct entry *entry = xalloc(sizeof(*entry) + size);

	memcpy(entry->path, key, size);
	table_add(&judge->marks, &entry->link, hash);
	return entry;
}

bool judge_mark(struct judge *judge, const char *path, struct mark mark)
{
	AUTO_FREE char *folder = xstrdup(path);

	for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
		*slash = '\0';
		if (!find_entry(judge, folder, true))
			return false;
	}

	struct entry *entry = find_entry(judge, path, true);

	if (entry)
		entry->mark = (struct mark){ MAX(entry->mark.zone, mark.zone),
					     MAX(entry->mark.file_zone, mark.file_zone) };
	return entry;
}

struct mark judge_find_mark(struct judge *judge, const char *path)
{
	const struct entry *entry = find_entry(judge, path, false);

	return entry ? entry->mark : (struct mark){};
}

static void free_entry(struct table_link *link)
{
	free(container_of(link, struct entry, link));
}

void judge_free(struct judge *judge)
{
	table_clear(&judge->marks, free_entry);
}

/*
 * A bare repository can have any name, so the host is asked, but only about the names that matter.
 */
static enum zone zone_by_name(const struct judge *judge, enum zone parent, const char *path)
{
	uint32_t lifted = judge->sharing->protection.lifted;
	const char *name = path_last_name(path);
	enum zone zone = zone_step(parent, name, lifted);

	if (!judge->is_repository || zone_is_protected(zone))
		return zone;

	enum zone in_git = zone_step(ZONE_GIT, name, lifted);

	if (in_git == zone ||
	    (in_git != ZONE_GIT_CONFIG && in_git != ZONE_GIT_HOOKS && !zone_is_protected(in_git)))
		return zone;

	AUTO_FREE char *folder = path_folder(path);

	return judge->is_repository(judge, folder) ? in_git : zone;
}

static void apply_patterns(const struct judge *judge, struct standing *standing, const char *path)
{
	const struct protection *protection = &judge->sharing->protection;
	const char *inside = path_beneath(sharing_workspace(judge->sharing), path);
	/* A name such as *.lock is not meant for git's own files. */
	const char *name = zone_is_git(standing->zone) && standing->zone != ZONE_GIT
				   ? NULL
				   : path_last_name(path);
	enum glob_match protect = glob_match(&protection->protect, inside, name);
	enum glob_match hide = glob_match(&protection->hide, inside, name);
	enum glob_match hooks = glob_match(&judge->hook_folders,
					   name && !standing->in_package ? inside : NULL, NULL);

	if (protect == GLOB_MATCHES)
		standing->zone = MAX(standing->zone, ZONE_USER);
	if (hooks == GLOB_MATCHES)
		standing->zone = MAX(standing->zone, ZONE_HOST_RUN);
	standing->hidden |= hide == GLOB_MATCHES;
	standing->no_symlink = protect == GLOB_PASSES_THROUGH || hide == GLOB_PASSES_THROUGH ||
			       hooks == GLOB_PASSES_THROUGH;
	standing->marked |= glob_match(&protection->protect, inside, NULL) == GLOB_MATCHES;
}

/* The project's rules have no say here, and a file that is no transcript may be configuration. */
static struct standing judge_transcript(const struct judge *judge, const char *path)
{
	bool known = glob_match(&judge->sharing->transcript_names, NULL, path_last_name(path)) ==
		     GLOB_MATCHES;

	return (struct standing){ .file_zone = known ? ZONE_OPEN : ZONE_AGENT,
				  .writable = true,
				  .no_symlink = true,
				  .in_transcripts = true };
}

struct standing standing_step(struct judge *judge, const struct standing *folder, const char *path)
{
	if (folder->in_transcripts)
		return judge_transcript(judge, path);

	const struct entry *entry = find_entry(judge, path, false);
	struct standing standing = {
		.zone = zone_by_name(judge, folder->zone, path),
		.writable = folder->writable,
		.hidden = folder->hidden,
		.marked = folder->marked,
		.in_package = folder->holds_packages || folder->in_package,
	};

	FOR_EACH(name, package_folders)
		standing.holds_packages |= equal(path_last_name(path), *name);
	apply_patterns(judge, &standing, path);
	if (entry) {
		standing.zone = MAX(standing.zone, entry->mark.zone);
		standing.file_zone = entry->mark.file_zone;
		standing.marked |= entry->mark.zone != ZONE_OPEN;
		standing.no_symlink = true;
	}
	standing.escapes = standing.in_package && standing.writable && !entry && !standing.marked &&
			   folder->zone == ZONE_OPEN && !folder->hidden &&
			   (zone_step(ZONE_OPEN, path_last_name(path),
				      judge->sharing->protection.lifted) != ZONE_OPEN ||
			    standing.zone == ZONE_USER || standing.hidden);
	return standing;
}

struct standing standing_of(struct judge *judge, const struct share *share, const char *path)
{
	if (!share)
		return (struct standing){};

	AUTO_FREE char *prefix = xstrdup(path);
	struct standing standing = { .writable = share->kind != SHARE_READ,
				     .in_transcripts = share->kind == SHARE_TRANSCRIPTS };

	if (standing.writable && !standing.in_transcripts)
		standing.zone =
			share->kind == SHARE_GIT
				? ZONE_GIT
				: zone_of_workspace(share->path, judge->sharing->protection.lifted);
	if (standing.writable)
		standing.zone = MAX(standing.zone, judge_find_mark(judge, share->path).zone);
	for (char *end = prefix + strlen(share->path); *end;) {
		end = strchrnul(end + 1, '/');

		char next = *end;

		*end = '\0';
		standing = standing_step(judge, &standing, prefix);
		*end = next;
	}
	return standing;
}

enum zone standing_zone(const struct standing *standing, mode_t type)
{
	return S_ISDIR(type) ? standing->zone : MAX(standing->zone, standing->file_zone);
}
