#include "supervisor/audit/findings.h"

#include "base/log.h"
#include "base/text.h"
#include "images/registries.h"
#include "supervisor/audit/hint.h"

void findings_add(struct findings *findings, const struct report *report)
{
	if (report->kind >= REPORT_FINDING_COUNT)
		return;

	typeof(findings->kinds[0]) *kind = &findings->kinds[report->kind];

	for (size_t i = 0; i < kind->count; i++)
		if (equal(kind->items[i].fields[0], report->fields[0]))
			return;
	if (kind->count == FINDING_LIMIT) {
		kind->more = true;
		return;
	}

	struct report *kept = &kind->items[kind->count++];

	kept->kind = report->kind;
	for (size_t i = 0; i < REPORT_FIELD_LIMIT; i++)
		kept->fields[i] = xstrdup(report->fields[i] ?: "");
}

void findings_look_up_presets(struct findings *findings, const struct policy *policy)
{
	const typeof(findings->kinds[0]) *hosts = &findings->kinds[REPORT_UNLISTED];
	bool with_conda = false;

	if (hosts->count + findings->kinds[REPORT_REQUEST_UNLISTED].count == 0)
		return;
	for (size_t i = 0; i < hosts->count; i++)
		with_conda |= strstr(hosts->items[i].fields[0], "conda") != NULL;
	findings->presets = xalloc(sizeof(*findings->presets));
	registries_expand_all(findings->presets, &policy->writable, with_conda);
}

static void print_unlisted(const struct findings *findings, const char *subject, const char *word)
{
	AUTO_FREE char *presets =
		findings->presets ? hint_find_presets(findings->presets, subject) : NULL;

	if (presets)
		say("blocked %s; to allow it: --allow %s, or for downloads only: --allow %s",
		    subject, word, presets);
	else
		say("blocked %s; to allow it: --allow %s", subject, word);
}

static void print_denial(const struct policy *policy, const struct report *finding)
{
	const struct rule *rule = event_find_rule(policy, finding->fields[2]);
	const char *name = finding->fields[1];

	say("blocked %s%s%s: %s (%s), and no flag overrides that", finding->fields[0],
	    *name ? ", the address of " : "", name,
	    rule && rule->action == RULE_BOUND ? "it is outside the administrator's allow-only"
					       : "a deny rule covers it",
	    rule ? policy->entries[rule->entry].place : "unknown");
}

/* `word` is the subject, quoted: the user may paste it, and the guest chose it. */
static void print_refusal(const struct policy *policy, const struct report *finding,
			  const char *word)
{
	const char *subject = finding->fields[0], *detail = finding->fields[1];

	switch (finding->kind) {
	case REPORT_DENIED:
		print_denial(policy, finding);
		break;
	case REPORT_ADDRESS:
		say("blocked %s: it leads to %s, on this host or its LAN; to allow it: --allow %s",
		    detail, subject, word);
		break;
	case REPORT_MISMATCH:
		say("blocked a connection to %s that carried %s", subject, detail);
		break;
	case REPORT_REQUEST_REFUSED:
		say("blocked %s: %s", subject, detail);
		break;
	case REPORT_UNREACHABLE:
		say("could not reach %s: %s", subject, detail);
		break;
	case REPORT_NO_SECRET:
		say("could not get the secret %s: %s", subject, detail);
		break;
	case REPORT_SSH_REFUSED:
		say("refused to have the ssh agent %s: %s", subject, detail);
		break;
	case REPORT_UNAPPROVED:
		say("not approved: %s (%s); to allow it for a whole run: --%s %s", subject, detail,
		    equal(finding->fields[2], "read") ? "read" : "allow", word);
		break;
	case REPORT_READ:
		say("refused to read %s: %s", subject, detail);
		break;
	default:
		say("refused to change %s: %s", subject, detail);
	}
}

static void print_review(const struct report *finding, const char *word)
{
	const char *subject = finding->fields[0], *detail = finding->fields[1];
	AUTO_FREE char *tree = text_quote(detail);
	AUTO_FREE char *git = *detail ? xformat("git -C %s", tree) : xstrdup("git");

	switch (finding->kind) {
	case REPORT_BUILD_FILE:
		say("review %s: the task wrote it, and builds or CI run it", subject);
		break;
	case REPORT_REFERENCED:
		if (*detail)
			say("review %s: the task changed it, and %s points to it", subject, detail);
		else
			say("review %s: the task changed it, and its name is nearly a protected "
			    "one",
			    subject);
		break;
	case REPORT_UNSCANNED:
		say("cannot tell what %s points to: %s", subject, detail);
		break;
	case REPORT_SYMLINK:
		say("review %s: a new symlink that leads outside, to %s", subject, detail);
		break;
	case REPORT_REBASE:
		say("review %s: 'git rebase --continue' would run its exec lines", subject);
		break;
	case REPORT_COMMIT:
		say("review commit or stash %s: it touches the protected %s", detail, subject);
		break;
	case REPORT_STAGED:
		say("review git's index: it holds a change to the protected %s; to drop it: %s "
		    "restore --staged -- %s",
		    subject, git, word);
		break;
	case REPORT_BEHIND:
		say("the protected %s was left as it was and now differs from HEAD, so 'git commit "
		    "-a' would revert that change; read '%s diff -R -- %s', then run: %s restore "
		    "-- %s",
		    subject, git, word, git, word);
		break;
	case REPORT_LEFT_OVER:
		say("the protected %s was left, though HEAD no longer has it; to follow HEAD: rm "
		    "-- %s",
		    subject, word);
		break;
	case REPORT_TRACKED:
		say("%s is hidden, but git tracks it: the task can read it from the history, and "
		    "takes it for deleted",
		    subject);
		break;
	default:
		say("could not review %s: %s", subject, detail);
	}
}

static void print_kind(struct findings *findings, const struct policy *policy,
		       enum report_kind kind)
{
	typeof(findings->kinds[0]) *list = &findings->kinds[kind];
	bool has_news = list->printed < list->count;

	while (list->printed < list->count) {
		const struct report *finding = &list->items[list->printed++];
		AUTO_FREE char *word = text_quote(finding->fields[0]);

		if (kind == REPORT_UNLISTED || kind == REPORT_REQUEST_UNLISTED)
			print_unlisted(findings, finding->fields[0], word);
		else if (kind <= REPORT_WRITE)
			print_refusal(policy, finding, word);
		else
			print_review(finding, word);
	}
	if (has_news && list->more)
		say("and more of that kind, beyond these %d; see 'hutch log'", FINDING_LIMIT);
}

void findings_print_warnings(struct findings *findings, const struct policy *policy)
{
	print_kind(findings, policy, REPORT_TRACKED);
	print_kind(findings, policy, REPORT_UNSCANNED);
}

void findings_print_rest(struct findings *findings, const struct policy *policy)
{
	for (enum report_kind kind = 0; kind < REPORT_FINDING_COUNT; kind++)
		print_kind(findings, policy, kind);
}

json_t *findings_to_json(const struct findings *findings, const struct policy *policy)
{
	json_t *events = json_array();

	FOR_EACH(kind, findings->kinds)
		for (size_t i = 0; i < kind->count; i++)
			json_array_append_new(events, event_from_report(policy, &kind->items[i]));
	return events;
}

bool findings_are_cut(const struct findings *findings)
{
	FOR_EACH(kind, findings->kinds)
		if (kind->more)
			return true;
	return false;
}
