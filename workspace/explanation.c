/* Telling the user why a path is protected, and what would lift that. See guard.h. */
#include "base/text.h"
#include "workspace/guard.h"

const char *guard_why_protected(const struct subject *subject, mode_t type)
{
	const struct path_info *info = &subject->info;
	enum zone zone = path_info_zone(info, type);

	if (!info->hidden && !zone_is_protected(zone))
		return NULL;
	if (info->reason)
		return info->reason;
	if (info->hidden)
		return "it is hidden";
	if (info->in_transcripts)
		return "only transcripts are kept there";
	switch (zone) {
	case ZONE_AGENT:
		return info->cause.file ? "agent configuration points to it"
					: "agent configuration is never writable";
	case ZONE_HOST_RUN:
		return "the host runs it unasked";
	case ZONE_USER:
		return "a --protect rule covers it";
	default:
		return info->cause.file
			       ? "configuration points to it"
			       : "its name differs from a protected one only in letter case";
	}
}

char *guard_origin(const struct guard *guard, const struct subject *subject)
{
	const struct cause *cause = &subject->info.cause;
	const char *file = cause->file ? sharing_shorten(guard->rules.sharing, cause->file) : NULL;

	if (!file)
		return NULL;
	return cause->line ? xformat("%s:%u", file, cause->line) : xstrdup(file);
}

/* A path must not read as a lift's name or an option, and a comma would end it. */
static char *find_lift(const struct guard *guard, const struct subject *subject, mode_t type)
{
	const struct path_info *info = &subject->info;
	const char *path = sharing_shorten(guard->rules.sharing, subject->path);
	enum zone zone = path_info_zone(info, type);
	bool needs_dot = *path != '/' && (!strchr(path, '.') || strchr(".-~", *path));

	if (info->hidden || info->reason)
		return NULL;
	if (zone == ZONE_HOST_RUN && info->cause.lift)
		return xstrdup(lift_name(info->cause.lift));
	if (zone != ZONE_REFERENCED || strpbrk(path, ",*?"))
		return NULL;
	return xformat("%s%s", needs_dot ? "./" : "", path);
}

struct explanation guard_explain(const struct guard *guard, const struct subject *subject,
				 mode_t type)
{
	const char *reason = guard_why_protected(subject, type);

	if (!reason)
		return (struct explanation){};

	struct explanation why = { .origin = guard_origin(guard, subject),
				   .unprotect = find_lift(guard, subject, type) };
	AUTO_FREE char *place = why.origin ? xformat(" (%s)", why.origin) : NULL;
	AUTO_FREE char *word = why.unprotect ? text_quote(why.unprotect) : NULL;

	why.text = xformat("%s%s%s%s", reason, place ?: "",
			   word ? "; to allow it: --unprotect " : "", word ?: "");
	return why;
}

void explanation_free(struct explanation *explanation)
{
	free(explanation->text);
	free(explanation->origin);
	free(explanation->unprotect);
}
