#include "cli/findings.h"

#include "base/log.h"
#include "base/text.h"

void findings_add(struct findings *findings, const struct message *report)
{
	const char *end = memchr(report->data, '\0', report->size);

	if (report->type >= REPORT_KIND_COUNT || !end)
		return;

	typeof(findings->kinds[0]) *kind = &findings->kinds[report->type];

	for (size_t i = 0; i < kind->count; i++)
		if (equal(kind->items[i].subject, report->data))
			return;
	if (kind->count == FINDING_LIMIT) {
		kind->more = true;
		return;
	}
	kind->items[kind->count++] = (struct finding){
		.subject = xstrdup(report->data),
		.detail = xstrndup(end + 1, report->size - (size_t)(end + 1 - report->data)),
	};
}

static void print_finding(enum report_kind kind, const struct finding *finding)
{
	const char *subject = finding->subject, *detail = finding->detail;
	/* The user may paste it, and the guest chose it. */
	AUTO_FREE char *word = text_quote(subject);

	switch (kind) {
	case REPORT_UNLISTED:
		say("blocked %s; to allow it: --allow %s", subject, word);
		break;
	case REPORT_DENIED:
		say("blocked %s%s%s: a deny rule covers it, and no flag overrides that", subject,
		    *detail ? ", the address of " : "", detail);
		break;
	case REPORT_ADDRESS:
		say("blocked %s: it leads to %s, on this host or its LAN; to allow it: --allow %s",
		    detail, subject, word);
		break;
	case REPORT_MISMATCH:
		say("blocked a connection to %s that carried %s", subject, detail);
		break;
	case REPORT_UNREACHABLE:
		say("could not reach %s: %s", subject, detail);
		break;
	case REPORT_WRITE:
		say("refused to change %s: %s", subject, detail);
		break;
	case REPORT_BUILD_FILE:
		say("review %s: the task wrote it, and builds or CI run it", subject);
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
		say("review git's index: it holds a change to the protected %s; to drop it: git "
		    "restore --staged -- %s",
		    subject, word);
		break;
	case REPORT_BEHIND:
		say("the protected %s was left as it was and now differs from HEAD, so 'git commit "
		    "-a' would "
		    "revert that change; read 'git diff -R -- %s', then run: git restore -- %s",
		    subject, word, word);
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

void findings_print(const struct findings *findings, enum report_kind first, enum report_kind last)
{
	for (enum report_kind kind = first; kind <= last; kind++) {
		for (size_t i = 0; i < findings->kinds[kind].count; i++)
			print_finding(kind, &findings->kinds[kind].items[i]);
		if (findings->kinds[kind].more)
			say("and more of that kind, beyond these %d", FINDING_LIMIT);
	}
}

void findings_free(struct findings *findings)
{
	FOR_EACH(kind, findings->kinds)
		for (size_t i = 0; i < kind->count; i++) {
			free(kind->items[i].subject);
			free(kind->items[i].detail);
		}
}
