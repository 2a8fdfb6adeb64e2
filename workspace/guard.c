#include "workspace/guard.h"

#include "base/channel.h"
#include "base/io.h"
#include "base/path.h"
#include "protocol/report.h"
#include "workspace/build_files.h"
#include "workspace/git/config.h"
#include "workspace/git/vet.h"
#include "workspace/notes.h"
#include "workspace/route.h"
#include "workspace/scan.h"
#include "workspace/xattrs.h"

enum {
	DEPTH_LIMIT = 128
}; /* of a folder that is moved */

#define NO_SYMLINK "a symlink there would lead past the rules"

static bool ignores_case(const struct path_rules *rules, const char *path)
{
	return host_ignores_case(guard_host(container_of(rules, struct guard, rules)), path);
}

static bool is_short_name(const struct path_rules *rules, const char *path)
{
	return host_is_short_name(guard_host(container_of(rules, struct guard, rules)), path);
}

void guard_init(struct guard *guard, const struct sharing *sharing, int root_fd, int report_fd,
		int review_fd)
{
	*guard = (struct guard){
		.rules = { .sharing = sharing,
			   .is_repository = repository_is_at,
			   .ignores_case = ignores_case,
			   .is_short_name = is_short_name },
		.find_entrance = route_walk_outside,
		.root_fd = root_fd,
		.report_fd = report_fd,
		.review_fd = review_fd,
	};
}

void guard_free(struct guard *guard)
{
	scan_free(guard);
	path_rules_free(&guard->rules);
	free(guard->last_noted);
	free(guard->last_reported);
}

void subject_free(struct subject *subject)
{
	free(subject->path);
}

struct subject guard_subject(struct guard *guard, const char *path)
{
	const struct share *share;
	char *on_host = sharing_to_host(guard->rules.sharing, path, &share);

	return (struct subject){ on_host, path_rules_lookup(&guard->rules, share, on_host) };
}

struct subject guard_child(struct guard *guard, const struct subject *folder, const char *name)
{
	if (!folder->path)
		return guard_subject(guard, name);

	char *path = xformat("%s/%s", equal(folder->path, "/") ? "" : folder->path, name);

	return (struct subject){ path, path_rules_step(&guard->rules, &folder->info, path) };
}

static int refuse(const struct guard *guard, const struct subject *subject, const char *reason)
{
	if (reason)
		report_send(guard->report_fd, REPORT_WRITE,
			    sharing_shorten(guard->rules.sharing, subject->path), reason);
	return reason ? -EPERM : 0;
}

static int refuse_read_only(const struct guard *guard, const struct subject *subject)
{
	if (subject->path)
		refuse(guard, subject, "it is shared read-only");
	return -EROFS;
}

static bool is_writable(const struct guard *guard, const struct subject *subject)
{
	return subject->info.in_transcripts ||
	       (subject->info.writable && !guard->rules.sharing->protection.read_only);
}

static int refuse_if_protected(const struct guard *guard, const struct subject *subject,
			       mode_t type)
{
	CLEANUP(explanation_free) struct explanation why = guard_explain(guard, subject, type);

	if (!why.text)
		return 0;
	report_send(guard->report_fd, REPORT_WRITE,
		    sharing_shorten(guard->rules.sharing, subject->path), why.text, why.origin,
		    why.unprotect);
	return -EPERM;
}

/* A branch may be named like a file of configuration, but must then hold nothing else. */
static bool is_vetted_ref(const struct subject *subject, mode_t type)
{
	return subject->info.zone == ZONE_GIT_REFS && !S_ISDIR(type) &&
	       !strstr(subject->path, "/logs/refs/") &&
	       zone_is_protected(zone_step(ZONE_OPEN, path_last_name(subject->path), 0));
}

static const char *check_ref(const char *content)
{
	const char *name = after_prefix(content, "ref: refs/");
	const char *end = name ? name + strcspn(name, " \t\n")
			       : content + strspn(content, "0123456789abcdef");

	return !*end || equal(end, "\n")
		       ? NULL
		       : "a branch or tag of that name may hold only a commit's id";
}

static bool bars_symlink(const struct subject *subject, mode_t type)
{
	return S_ISLNK(type) && (subject->info.zone != ZONE_OPEN || subject->info.no_symlink ||
				 repository_vets(subject, type));
}

/* git init tries a link to "testing", which can lead only to a neighbour, to see if links work. */
static bool is_symlink_probe(const struct subject *subject, const char *target)
{
	enum zone zone = subject->info.zone;

	return target && equal(target, "testing") &&
	       (zone == ZONE_GIT_DATA || zone == ZONE_GIT_MODULE) && !subject->info.no_symlink &&
	       !repository_vets(subject, S_IFLNK);
}

/* What a package shipped may go with the package, though it may not change. */
static bool goes_with_package(const struct subject *subject)
{
	const struct path_info *info = &subject->info;

	return info->in_package && !info->marked && !info->hidden && info->file_zone == ZONE_OPEN;
}

static void report_referenced(struct guard *guard, const struct subject *subject, mode_t type)
{
	if (!subject->info.reported || S_ISDIR(type) ||
	    (guard->last_reported && equal(guard->last_reported, subject->path)))
		return;

	AUTO_FREE char *origin = guard_origin(guard, subject);

	free(guard->last_reported);
	guard->last_reported = xstrdup(subject->path);
	report_send(guard->report_fd, REPORT_REFERENCED,
		    sharing_shorten(guard->rules.sharing, subject->path), origin);
}

/* Tells the supervisor and the review process of a change that has been allowed. */
static void note(struct guard *guard, const struct subject *subject, mode_t type)
{
	const char *path = subject->path;
	bool in_git = zone_is_git(subject->info.zone);

	report_referenced(guard, subject, type);
	if (in_git && !guard->noted_git) {
		guard->noted_git = true;
		message_send(guard->review_fd, NOTE_GIT, NULL, 0);
		read_all(guard->review_fd, &(char){ 0 }, 1);
	}
	if (S_ISDIR(type) ||
	    (guard->last_noted && equal(guard->last_noted, path) && !S_ISLNK(type)))
		return;
	free(guard->last_noted);
	guard->last_noted = xstrdup(path);
	if (S_ISLNK(type) || equal(path_last_name(path), REBASE_STEPS_NAME) ||
	    (!in_git && (!subject->info.in_package || review_is_startup_file(path)) &&
	     review_is_build_file(path)))
		message_send(guard->review_fd, NOTE_TOUCHED, path, strlen(path));
}

static int allow(struct guard *guard, const struct subject *subject, mode_t type)
{
	note(guard, subject, type);
	return repository_vets(subject, type) || is_vetted_ref(subject, type) ? GUARD_VETTED : 0;
}

/* The shares themselves are names in the root, which is not writable. */
static bool is_in_writable_folder(const struct guard *guard, const struct subject *subject,
				  const char *path)
{
	return is_writable(guard, subject) && strchr(path, '/');
}

int guard_spend(struct guard *guard, const char *path, uint64_t size)
{
	uint64_t limit = guard->rules.sharing->protection.write_limit;

	if (!limit || size <= limit - guard->written) {
		guard->written += size;
		return 0;
	}

	AUTO_SUBJECT subject = guard_subject(guard, path);

	if (subject.path)
		refuse(guard, &subject, "the task has written its --max-write");
	return -EDQUOT;
}

static int check_make(struct guard *guard, const struct subject *subject, mode_t type,
		      const char *target)
{
	int error = refuse_if_protected(guard, subject, type);
	const char *reason = NULL;

	if (error)
		return error;
	if (bars_symlink(subject, type) && !is_symlink_probe(subject, target))
		reason = NO_SYMLINK;
	if (!reason && repository_vets(subject, type) && !S_ISREG(type))
		reason = "git reads it, so it must be a plain file";
	return refuse(guard, subject, reason ?: repository_check_new_name(guard, subject->path))
		       ?: allow(guard, subject, type);
}

int guard_make(struct guard *guard, const char *path, mode_t type, const char *target)
{
	AUTO_SUBJECT subject = guard_subject(guard, path);

	return is_in_writable_folder(guard, &subject, path)
		       ? check_make(guard, &subject, type, target)
		       : refuse_read_only(guard, &subject);
}

bool guard_allows_file(struct guard *guard, const char *path, mode_t type)
{
	AUTO_SUBJECT subject = guard_subject(guard, path);

	return is_writable(guard, &subject) && !guard_why_protected(&subject, type);
}

int guard_file(struct guard *guard, const char *path, mode_t type)
{
	AUTO_SUBJECT subject = guard_subject(guard, path);

	if (!is_writable(guard, &subject))
		return refuse_read_only(guard, &subject);
	return refuse_if_protected(guard, &subject, type) ?: allow(guard, &subject, type);
}

int guard_xattr(struct guard *guard, const char *path, const char *name)
{
	if (!xattr_steers_host(name))
		return 0;

	AUTO_SUBJECT subject = guard_subject(guard, path);
	AUTO_FREE char *reason = xformat("programs on the host obey its attribute %.255s", name);

	return subject.path ? refuse(guard, &subject, reason) : -EPERM;
}

static int check_content(struct guard *guard, const struct subject *subject,
			 const struct buffer *content)
{
	AUTO_BUFFER struct buffer before = {};
	const char *after = content->data ?: "";

	if (!host_read(guard_host(guard), subject->path, GIT_CONFIG_LIMIT, &before) &&
	    errno != ENOENT)
		return refuse(guard, subject,
			      "it cannot be vetted, not being a plain file of at most 256 KiB");
	if (strlen(after) != content->size || strlen(before.data ?: "") != before.size)
		return refuse(guard, subject, "it cannot be vetted, having NUL bytes");
	if (is_vetted_ref(subject, S_IFREG))
		return refuse(guard, subject, check_ref(after));
	return refuse(guard, subject,
		      repository_check_content(guard, subject, before.data ?: "", after));
}

int guard_content(struct guard *guard, const char *path, const struct buffer *content)
{
	AUTO_SUBJECT subject = guard_subject(guard, path);

	return check_content(guard, &subject, content);
}

int guard_unvetted(struct guard *guard, const char *path, int answer)
{
	if (answer != GUARD_VETTED)
		return answer;

	AUTO_SUBJECT subject = guard_subject(guard, path);

	return refuse(guard, &subject, "git reads it, so it can only be written or replaced");
}

static int check_remove(struct guard *guard, const struct subject *subject, mode_t type)
{
	if (goes_with_package(subject)) {
		report_referenced(guard, subject, type);
		return 0;
	}

	int answer = refuse_if_protected(guard, subject, type) ?: allow(guard, subject, type);

	/* Without its settings a repository could do more: they may be what turns its hooks off. */
	return answer == GUARD_VETTED ? check_content(guard, subject, &(struct buffer){}) : answer;
}

int guard_remove(struct guard *guard, const char *path, mode_t type)
{
	AUTO_SUBJECT subject = guard_subject(guard, path);

	if (subject.info.hidden)
		return -ENOENT;
	return is_in_writable_folder(guard, &subject, path) ? check_remove(guard, &subject, type)
							    : refuse_read_only(guard, &subject);
}

/* For something within a folder that is moved. */
static int check_carried(struct guard *guard, const struct subject *from, const struct subject *to,
			 mode_t type)
{
	AUTO_BUFFER struct buffer content = {};

	if (goes_with_package(from) && goes_with_package(to) && from->info.zone == to->info.zone &&
	    !repository_vets(to, type))
		return allow(guard, to, type);

	int error = refuse_if_protected(guard, from, type) ?: refuse_if_protected(guard, to, type);

	if (error)
		return error;
	/*
	 * EXDEV has mv copy instead, so that each file is judged as it is made under its new name.
	 */
	if (from->info.zone != to->info.zone || bars_symlink(to, type) || is_vetted_ref(to, type))
		return -EXDEV;
	if (repository_vets(to, type) &&
	    !host_read(guard_host(guard), from->path, GIT_CONFIG_LIMIT, &content))
		return -errno;
	report_referenced(guard, from, type);
	note(guard, to, type);
	return content.data ? refuse(guard, from, repository_check_moved(guard, to, content.data))
			    : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static int check_contents(struct guard *guard, const struct subject *from, const struct subject *to,
			  unsigned depth)
{
	AUTO_STRINGS struct strings entries = {};
	int error = 0;

	if (depth == DEPTH_LIMIT)
		return -EXDEV;
	if (!host_list(guard_host(guard), from->path, &entries))
		return -errno;
	for (size_t i = 0; i < entries.count && !error; i++) {
		mode_t type = entry_type(entries.items[i]);
		AUTO_SUBJECT old = guard_child(guard, from, entries.items[i] + 1);
		AUTO_SUBJECT new = guard_child(guard, to, entries.items[i] + 1);

		error = check_carried(guard, &old, &new, type);
		if (!error && S_ISDIR(type))
			error = check_contents(guard, &old, &new, depth + 1);
	}
	return error;
}

int guard_move(struct guard *guard, const char *from, const char *to, mode_t type)
{
	AUTO_SUBJECT old = guard_subject(guard, from);
	AUTO_SUBJECT new = guard_subject(guard, to);

	if (old.info.hidden)
		return -ENOENT;
	if (!is_in_writable_folder(guard, &old, from) || !is_in_writable_folder(guard, &new, to))
		return refuse_read_only(guard, is_writable(guard, &old) ? &new : &old);

	int answer = check_remove(guard, &old, type) ?: check_make(guard, &new, type, NULL);

	if (answer || !S_ISDIR(type))
		return answer;
	/*
	 * Searching would not do here: another VM could add a child between the search and the
	 * move.
	 */
	if (old.info.zone != new.info.zone)
		return -EXDEV;
	return check_contents(guard, &old, &new, 0);
}
