#include "workspace/diff/summariser.h"

#include "base/io.h"
#include "base/jail/spawn.h"
#include "protocol/report.h"
#include "workspace/diff/ancestry.h"
#include "workspace/diff/differences.h"
#include "workspace/diff/jail.h"
#include "workspace/diff/refs.h"

#define REPOSITORY "/repository"

static void send_count(const char *name, size_t count)
{
	AUTO_FREE char *number = xformat("%zu", count);

	if (count > 0)
		report_send(CHILD_REPORT_FD, REPORT_CHANGE_COUNT, name, number);
}

static void send_paths(const struct differences *differences)
{
	size_t count = 0;

	FOR_EACH_OF(const struct difference, item, differences->items, differences->count)
		if ((file_state_has_content(&item->old) || file_state_has_content(&item->new)) &&
		    count++ < SUMMARY_PATH_LIMIT)
			report_send(CHILD_REPORT_FD, REPORT_CHANGED_PATH, change_name(item->change),
				    difference_names[item->kind],
				    item->source == item->change ? "" : change_name(item->source));
}

static void send_files(struct changes *changes, bool lists_paths)
{
	struct differences differences;
	const struct difference_counts *counts = &differences.counts;

	differences_find(&differences, changes, "", DIFFER_FROM_END);
	for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++)
		send_count(difference_names[kind], counts->files[kind]);
	send_count("in_packages", counts->in_packages);
	send_count("folders", counts->folders);
	send_count("specials", counts->specials);
	send_count("git", counts->has_git);
	if (lists_paths)
		send_paths(&differences);
	free(differences.items);
}

static void send_refs(struct changes *changes)
{
	struct ref_changes refs = {};

	refs_compare(&refs, changes, "", REFS_ALONE);
	FOR_EACH_OF(const struct ref_change, ref, refs.items, refs.count)
		report_send(CHILD_REPORT_FD, REPORT_CHANGED_REF, ref_fate_names[ref->fate],
			    ref->repository, ref->name, ref->old, ref->new, ref->remark);
	send_count("more_losses", refs.more_losses);
	send_count("more_others", refs.more_others);
}

static void send_head(const char *head_folder)
{
	AUTO_FREE char *folder = xformat(REPOSITORY "/%s", head_folder);
	const struct ancestry ancestry = { folder, now_ms() + ANCESTRY_PATIENCE_MS };
	AUTO_FREE char *ref = ancestry_ask(&ancestry, "symbolic-ref -q HEAD"),
		       *commit = ancestry_ask(&ancestry, "rev-parse -q --verify HEAD");

	report_send(CHILD_REPORT_FD, REPORT_HEAD, ref ? after_prefix(ref, "refs/heads/") : NULL,
		    commit);
}

void summariser_main(void)
{
	const struct summariser_settings *settings = spawn_read_settings(sizeof(*settings));
	struct changes changes;
	struct jail jail;

	jail_begin(&jail);
	if (*settings->repository)
		jail_bind(&jail, settings->repository, "." REPOSITORY, JAIL_READ);
	changes_load(&changes, &settings->set,
		     diff_jail_enter(&jail, &settings->set, &settings->sharing), false);
	send_files(&changes, settings->lists_paths);
	send_refs(&changes);
	if (*settings->repository)
		send_head(settings->head_folder);
	_exit(EXIT_SUCCESS);
}
