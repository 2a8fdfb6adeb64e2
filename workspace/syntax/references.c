#include "workspace/syntax/references.h"

#include <strings.h>

#include "base/path.h"
#include "workspace/build_files.h"

static const char *const text_endings[] = { ".md",   ".mdc", ".mdx",  ".markdown", ".txt",
					    ".text", ".rst", ".adoc", ".org" };

void source_report(const struct source *source, enum reference_kind kind, const char *folder,
		   const char *path, unsigned line)
{
	const char *in_home = after_prefix(path, "~/");

	if (!*path || strnlen(path, PATH_MAX) == PATH_MAX)
		return;
	/* The home of ~USER is not known. */
	if (*path == '~' && !in_home && strchr(path, '/') && kind != REFERENCE_ARGUMENT)
		kind = REFERENCE_UNKNOWN;

	AUTO_FREE char *whole =
		*path == '/' || kind == REFERENCE_UNKNOWN
			? xstrdup(path)
			: xformat("%s/%s", in_home ? source->home : folder, in_home ?: path);

	source->found(source->context, &(struct reference){ kind, whole, folder, line });
}

bool reference_is_text(const char *path)
{
	const char *ending = strrchr(path_last_name(path), '.');
	bool is_text = !ending;

	FOR_EACH(known, text_endings)
		is_text = is_text || strcasecmp(ending, *known) == 0;
	/* Makefile and requirements.txt are not. */
	return is_text && (ends_with(path, ".md") || !review_is_build_file(path_last_name(path)));
}
