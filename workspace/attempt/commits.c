/*
 * The attempt's repository is only asked for its refs. The rest runs on the workspace's, with the
 * attempt's objects as alternates while the pack is made, and without them while it is checked:
 * index-pack works out each object's name from its content, compares any that the repository has
 * already, and holds each to git's own rules.
 */
#include "workspace/attempt/commits.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/history.h"
#include "workspace/host_tools.h"

#define RAW "raw"
#define INPUT "input"

enum {
	MENTION_LIMIT = 5
};

/* What a command sees. Paths in its jail are fixed, since a list of alternates cannot quote. */
enum view {
	VIEW_ATTEMPT,	/* the attempt's repository */
	VIEW_WORKSPACE, /* the workspace's */
	VIEW_BOTH,	/* that, with the attempt's objects; new ones go to RAW */
	VIEW_CHECKED,	/* that, with the objects of COMMITS_CHECKED, where new ones go */
};

struct bringing {
	const struct attempt *attempt;
	const struct sharing *sharing;
	char *staging;
	struct buffer output; /* of the last command */
};

static void bringing_free(struct bringing *bringing)
{
	free(bringing->staging);
	buffer_free(&bringing->output);
}

/* A guest cannot replace a share's own folder, so only that is mounted. Returns the way on. */
static const char *add_attempt(const struct bringing *bringing, struct host_tools *tools)
{
	const char *repository = bringing->attempt->repository;
	const struct share *share = sharing_find_writable(bringing->sharing, repository);
	AUTO_FREE char *source = sharing_source(bringing->sharing, share);

	host_tools_add_at(tools, source, "/attempt", JAIL_READ);
	return path_beneath(share->path, repository);
}

static char *prepare_view(const struct bringing *bringing, enum view view, struct host_tools *tools,
			  struct strings *command)
{
	const struct attempt *attempt = bringing->attempt;
	const char *own = path_beneath(attempt->repository, attempt->git_folder) ?: "";
	AUTO_FREE char *borrowed =
		view == VIEW_BOTH ? xformat("/repository/objects:/attempt/%s/objects",
					    add_attempt(bringing, tools))
				  : xstrdup(view == VIEW_CHECKED ? "/repository/objects" : "");

	tools->alternates = bringing->sharing->alternates;
	host_tools_borrow(command, borrowed, &tools->alternates);
	if (view == VIEW_ATTEMPT)
		return xformat("/attempt/%s/%s", add_attempt(bringing, tools), own);
	host_tools_add_at(tools, attempt->repository, "/repository", JAIL_READ);
	if (view != VIEW_WORKSPACE) {
		host_tools_add_at(tools, bringing->staging, "/staging", JAIL_WRITE);
		strings_add_format(command, "GIT_OBJECT_DIRECTORY=/staging/%s",
				   view == VIEW_BOTH ? RAW : COMMITS_CHECKED);
	}
	return xformat("/repository/%s", own);
}

/* `input` is a file in the staging folder, or NULL. `words` are split at spaces. */
static bool git(struct bringing *bringing, enum view view, const char *input, const char *words)
{
	AUTO_FREE struct host_tools *tools = xalloc(sizeof(*tools));
	AUTO_STRINGS struct strings command = {};
	AUTO_FREE char *folder = prepare_view(bringing, view, tools, &command);
	AUTO_FREE char *input_path = input ? xformat("/staging/%s", input) : xstrdup("");

	path_store(tools->input, input_path);
	host_tools_git(&command, folder, "/");
	strings_add_split(&command, words, " ");
	buffer_consume(&bringing->output, bringing->output.size);
	buffer_append(&bringing->output, "", 0);
	return host_tools_run(tools, &command, &bringing->output);
}

/* Warnings may come before it. */
static const char *last_word(struct bringing *bringing)
{
	const char *text = text_trim(bringing->output.data), *word = text + strlen(text);

	while (word > text && !strchr("\n\t", word[-1]))
		word--;
	return word;
}

static size_t id_length(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length == 40 || length == 64 ? length : 0;
}

static bool take_id(struct bringing *bringing, char id[COMMIT_ID_SIZE])
{
	const char *word = last_word(bringing);

	return *word && !word[id_length(word)] && text_copy(id, COMMIT_ID_SIZE, word);
}

static bool read_head(struct bringing *bringing, enum view view, char id[COMMIT_ID_SIZE])
{
	return git(bringing, view, NULL, "rev-parse -q --verify HEAD^{commit}") &&
	       take_id(bringing, id);
}

char *commits_read_head(const struct attempt *attempt, const struct sharing *sharing)
{
	CLEANUP(bringing_free) struct bringing bringing = { attempt, sharing };
	char id[COMMIT_ID_SIZE] = "";

	if (*attempt->repository)
		read_head(&bringing, VIEW_ATTEMPT, id);
	return xstrdup(id);
}

/* Each line has an id, a space and a name. */
static bool list_refs(struct bringing *bringing, enum view view, struct strings *refs)
{
	AUTO_STRINGS struct strings lines = {};

	if (!git(bringing, view, NULL, "for-each-ref --format=%(objectname)%20%(refname)"))
		return false;
	strings_add_split(&lines, bringing->output.data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (id_length(lines.items[i]) && lines.items[i][id_length(lines.items[i])] == ' ')
			strings_add(refs, lines.items[i]);
	return true;
}

static const char *ref_name(const char *line)
{
	return line + id_length(line) + 1;
}

/* Git has had the staging folder, so nothing that is there is followed. */
static bool write_input(const struct bringing *bringing, const char *start, const char *prefix,
			const struct strings *refs)
{
	AUTO_FREE char *path = xformat("%s/" INPUT, bringing->staging);
	AUTO_BUFFER struct buffer text = {};

	buffer_append_text(&text, start);
	for (size_t i = 0; i < refs->count; i++) {
		buffer_append_text(&text, prefix);
		buffer_append(&text, refs->items[i], id_length(refs->items[i]));
		buffer_append_text(&text, "\n");
	}
	unlink(path);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0 && fchmod(fd, 0644) == 0 && write_all(fd, text.data, text.size);
}

static bool make_staging(const struct bringing *bringing)
{
	static const char *const folders[] = { "", RAW, COMMITS_CHECKED };
	const struct sharing *sharing = bringing->sharing;

	if (!attempt_clear(bringing->attempt, ATTEMPT_STAGING))
		return false;
	FOR_EACH(folder, folders) {
		AUTO_FREE char *path = xformat("%s/%s", bringing->staging, *folder);

		if (mkdir(path, 0700) < 0 ||
		    (sharing->owner_uid && chown(path, sharing->owner_uid, sharing->owner_gid) < 0))
			return false;
	}
	return true;
}

static bool count_new(struct bringing *bringing, struct commits *commits)
{
	AUTO_FREE char *words = xformat("rev-list --count --ignore-missing %s --not --all %s",
					commits->tip, bringing->attempt->commit);

	return git(bringing, VIEW_BOTH, NULL, words) &&
	       text_to_number(last_word(bringing), UINT64_MAX, &commits->count);
}

static bool pack_and_check(struct bringing *bringing, const struct strings *known,
			   struct commits *commits)
{
	AUTO_FREE char *wanted = xformat("%s\n", commits->tip);
	AUTO_FREE char *is_whole =
		xformat("rev-list --objects --quiet %s --not --all", commits->tip);
	AUTO_FREE char *follows = xformat("merge-base --is-ancestor HEAD %s", commits->tip);

	if (!write_input(bringing, wanted, "^", known) ||
	    !git(bringing, VIEW_BOTH, INPUT, "pack-objects -q --revs /staging/" RAW "/new") ||
	    !take_id(bringing, commits->pack))
		return false;

	AUTO_FREE char *raw = xformat(RAW "/new-%s.pack", commits->pack);

	if (!git(bringing, VIEW_CHECKED, raw, "index-pack --strict --stdin") ||
	    !take_id(bringing, commits->pack) || !git(bringing, VIEW_CHECKED, NULL, is_whole))
		return false;

	AUTO_FREE char *log = xformat("%s --output=/staging/" COMMITS_LOG " %s --not --all %s",
				      GIT_LOG_OF_PATHS, commits->tip, bringing->attempt->commit);

	if (!git(bringing, VIEW_CHECKED, NULL, log))
		return false;
	commits->follows_head = git(bringing, VIEW_CHECKED, NULL, follows);
	return true;
}

/* git cannot have a branch beside others that have its name for a folder. */
static bool is_taken(const struct strings *refs, const char *branch)
{
	for (size_t i = 0; i < refs->count; i++) {
		const char *other = after_prefix(ref_name(refs->items[i]), "refs/heads/");

		if (other && (path_beneath(branch, other) || path_beneath(other, branch)))
			return true;
	}
	return false;
}

static void name_branch(const struct strings *refs, const char *name, struct commits *commits)
{
	const char *prefix = is_taken(refs, "hutch/.") ? "hutch-" : "hutch/";

	snprintf(commits->branch, sizeof(commits->branch), "%s%s", prefix, name);
	for (unsigned number = 2; is_taken(refs, commits->branch); number++)
		snprintf(commits->branch, sizeof(commits->branch), "%s%s-%u", prefix, name, number);
}

/* Those that lead to an object which the workspace has neither now nor after this apply. */
static void mention_other_refs(struct bringing *bringing, struct strings *remarks)
{
	AUTO_STRINGS struct strings refs = {}, answers = {}, names = {};
	size_t count = 0;

	if (!list_refs(bringing, VIEW_ATTEMPT, &refs) || !write_input(bringing, "", "", &refs) ||
	    !git(bringing, VIEW_CHECKED, INPUT, "cat-file --batch-check"))
		return;
	strings_add_split(&answers, bringing->output.data, "\n");
	for (size_t i = 0; i < MIN(refs.count, answers.count); i++)
		if (ends_with(answers.items[i], " missing") &&
		    !after_prefix(ref_name(refs.items[i]), "refs/remotes/") &&
		    ++count <= MENTION_LIMIT)
			strings_add(&names, ref_name(refs.items[i]));
	if (count > MENTION_LIMIT)
		strings_add_format(&names, "and %zu more", count - MENTION_LIMIT);

	AUTO_FREE char *list = strings_join(&names, ", ");

	if (count > 0)
		strings_add_format(
			remarks,
			"only the commits of its HEAD come over; these stay in the copy: %s", list);
}

static char *explain_refusal(const struct bringing *bringing)
{
	AUTO_STRINGS struct strings lines = {};

	strings_add_split(&lines, bringing->output.data, "\n");

	AUTO_FREE char *text = strings_join(&lines, "; ");

	return xformat("git does not accept its commits: %.500s", text);
}

static bool uses_reftable(const char *repository)
{
	AUTO_FREE char *path = xformat("%s/reftable", repository);

	return access(path, F_OK) == 0;
}

char *commits_prepare(const struct attempt *attempt, const struct sharing *sharing,
		      struct commits *commits, struct strings *remarks)
{
	CLEANUP(bringing_free)
	struct bringing bringing = { attempt, sharing,
				     attempts_path(attempt->name, ATTEMPT_STAGING) };
	AUTO_STRINGS struct strings known = {};

	if (!*attempt->repository)
		return NULL;
	if (access(attempt->repository, F_OK) < 0 ||
	    !list_refs(&bringing, VIEW_WORKSPACE, &known)) {
		strings_add(remarks, "any commits stay in the copy, since git is missing or cannot "
				     "read the workspace's repository");
		return NULL;
	}
	if (!make_staging(&bringing))
		return xformat("cannot create %s: %m", bringing.staging);
	if (!read_head(&bringing, VIEW_ATTEMPT, commits->tip)) {
		if (*attempt->commit)
			strings_add(remarks,
				    "no commits come over, since the copy's HEAD leads to none");
	} else if (!count_new(&bringing, commits) ||
		   (commits->count > 0 && !pack_and_check(&bringing, &known, commits))) {
		return explain_refusal(&bringing);
	}
	if (commits->count > 0 && uses_reftable(attempt->repository))
		return xstrdup("hutch cannot add a branch to a repository that uses reftable");
	name_branch(&known, attempt->name, commits);
	mention_other_refs(&bringing, remarks);
	return NULL;
}
