/* The hosts of @apt: those in the host's sources, and in the default image's. */
#include "base/program.h"
#include "images/registry_lookup.h"
#include "policy/trusted.h"

/* apt has two formats for its sources and many places for them, so it is asked for the list. */
static void ask_apt(struct lookup *lookup, struct strings *sources)
{
	AUTO_FREE char *apt = program_find(lookup->writable, "apt-get");
	const char *config = getenv("APT_CONFIG");
	AUTO_FREE char *variable = config && !path_is_exposed(lookup->writable, config)
					   ? xformat("APT_CONFIG=%s", config)
					   : NULL;
	/* Told of no packages, it does not spend a second on reading them. */
	char *const argv[] = { apt,
			       "indextargets",
			       "--no-release-info",
			       "--format=$(REPO_URI)",
			       "-oDir::State::status=/dev/null",
			       "-oDir::State::lists=/nonexistent",
			       "-oDir::Cache::pkgcache=",
			       "-oDir::Cache::srcpkgcache=",
			       NULL };
	AUTO_BUFFER struct buffer output = {};

	if (!apt)
		return;
	if (program_run(argv, (char *[]){ variable, NULL }, -1, false, &output))
		strings_add_split(sources, output.data, "\n");
	else
		lookup_fail(lookup,
			    "cannot read apt's sources for @apt; 'apt-get indextargets' shows why");
}

void lookup_apt(struct lookup *lookup)
{
	AUTO_STRINGS struct strings sources = {}, urls = {};

	ask_apt(lookup, &sources);
	for (size_t i = 0; i < sources.count; i++) {
		char *source = sources.items[i];
		const char *list = after_prefix(source, "mirror+file:");

		if (list && ends_with(source, "/"))
			source[strlen(source) - 1] = '\0';
		if (list)
			lookup_read(lookup, list, &urls);
		else
			strings_add_once(&urls, source);
	}
	lookup_read_builtin(lookup, "apt-sources", &urls);
	for (size_t i = 0; i < urls.count; i++)
		lookup_add_url(lookup, urls.items[i]);
}
