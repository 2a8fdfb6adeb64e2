#include "images/registry_lookup.h"

#include "base/io.h"
#include "images/builtin.h"
#include "policy/trusted.h"

void lookup_free(struct lookup *lookup)
{
	strings_free(&lookup->hosts);
	strings_free(&lookup->npm.registries);
	free(lookup->npm.ca_file);
	free(lookup->variable);
	free(lookup->problem);
}

void lookup_fail(struct lookup *lookup, const char *problem)
{
	lookup->problem = lookup->problem ?: xstrdup(problem);
}

/* A line in a list of mirrors can have more after a tab. */
void lookup_add_url(struct lookup *lookup, const char *url)
{
	AUTO_FREE char *word = xstrndup(url, strcspn(url, " \t"));
	struct rule rule;
	AUTO_FREE char *host = rule_parse_url(word, &rule) ? NULL : rule_format(&rule);

	if (host)
		strings_add_once(&lookup->hosts, host);
}

static void read_lines(struct lookup *lookup, const char *path, struct strings *lines)
{
	AUTO_BUFFER struct buffer content = {};

	if (read_file(path, MIB, &content)) {
		strings_add_split(lines, after_prefix(content.data, "\xef\xbb\xbf") ?: content.data,
				  "\r\n");
	} else if (errno != ENOENT && errno != ENOTDIR) {
		AUTO_FREE char *problem = xformat("cannot read %s: %m", path);

		lookup_fail(lookup, problem);
	}
}

void lookup_read(struct lookup *lookup, const char *path, struct strings *lines)
{
	if (path && *path && !path_is_exposed(lookup->writable, path))
		read_lines(lookup, path, lines);
}

void lookup_read_builtin(struct lookup *lookup, const char *name, struct strings *lines)
{
	AUTO_FREE char *problem = NULL, *path = builtin_find_image_file(name, &problem);

	if (path)
		read_lines(lookup, path, lines);
	else
		lookup_fail(lookup, problem);
}

void url_remove_credentials(char *url)
{
	char *authority = strstr(url, "://");
	char *at = authority ? memrchr(authority + 3, '@', strcspn(authority + 3, "/")) : NULL;

	if (at)
		memmove(authority + 3, at + 1, strlen(at + 1) + 1);
}
