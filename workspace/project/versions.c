/* Which tools a project names, and in which versions. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/project/reading.h"
#include "workspace/syntax/document.h"

enum {
	WORD_LIMIT = 100,
	TOOL_LIMIT = 200,
};

struct source {
	const char *file; /* as fnmatch takes it, with FNM_EXTMATCH */
	enum fact_kind kind;
	const char *tool;
	void (*read)(struct reading *, const struct source *, const char *file, char *text);
	const char *key;
	bool is_needed; /* the tool is, though the file name no version */
};

static void add_tool(struct reading *reading, const struct source *source, const char *file,
		     const char *tool, const char *version)
{
	if (strlen(tool) <= WORD_LIMIT && strlen(version) <= WORD_LIMIT)
		reading_add(reading, (struct fact){ source->kind, tool, version, file });
	else
		reading_add(reading, (struct fact){ FACT_NOTICE, .file = file,
						    .value = "a version is too long to be one" });
}

/* Without comments and blank ones. */
static void split_lines(struct strings *lines, const char *text)
{
	AUTO_STRINGS struct strings all = {};

	strings_add_split(&all, text, "\r\n");
	for (size_t i = 0; i < all.count; i++) {
		*strchrnul(all.items[i], '#') = '\0';
		if (*all.items[i])
			strings_add(lines, text_trim(all.items[i]));
	}
}

/* A version, alone on the first line. */
static void read_bare(struct reading *reading, const struct source *source, const char *file,
		      char *text)
{
	AUTO_STRINGS struct strings lines = {};

	split_lines(&lines, text);
	if (lines.count > 0)
		add_tool(reading, source, file, source->tool, text_unquote(lines.items[0]));
}

/* A tool and its version on each line. */
static void read_pairs(struct reading *reading, const struct source *source, const char *file,
		       char *text)
{
	AUTO_STRINGS struct strings lines = {};

	split_lines(&lines, text);
	for (size_t i = 0; i < MIN(lines.count, TOOL_LIMIT); i++) {
		AUTO_STRINGS struct strings words = {};

		strings_add_split(&words, lines.items[i], " \t=");
		if (words.count > 1)
			add_tool(reading, source, file, words.items[0], words.items[1]);
	}
}

/* The least version that will do stands after the key, which starts a line. */
static void read_least(struct reading *reading, const struct source *source, const char *file,
		       char *text)
{
	AUTO_STRINGS struct strings lines = {};

	split_lines(&lines, text);
	for (size_t i = 0; i < lines.count; i++) {
		const char *rest = after_prefix(lines.items[i], source->key) ?: "";
		const char *start = rest + strspn(rest, " \t=\"'");
		AUTO_FREE char *range = xformat(">=%.*s", (int)strspn(start, "0123456789."), start);

		if (isdigit((unsigned char)*start)) {
			add_tool(reading, source, file, source->tool, range);
			return;
		}
	}
}

/* In mise's [tools], a list starts with the version in use, and a table has it under a key. */
static const char *find_version(const struct value *value)
{
	FOR_EACH_CHILD_VALUE(child, value)
		if (child->text && (!child->key || equal(child->key, "version")))
			return child->text;
	return value->text ?: "";
}

/* `keys` has dots between them. A last one of * stands for each tool's name. */
// NOLINTNEXTLINE(misc-no-recursion): once for each key
static void read_keys(struct reading *reading, const struct source *source, const char *file,
		      const struct value *table, const char *keys)
{
	AUTO_FREE char *key = xstrndup(keys, strcspn(keys, "."));
	const char *rest = keys + strlen(key);
	size_t count = 0;

	FOR_EACH_CHILD_VALUE(child, table) {
		if (!child->key || (!equal(child->key, key) && !equal(key, "*")) ||
		    ++count > TOOL_LIMIT)
			continue;
		if (*rest)
			read_keys(reading, source, file, child, rest + 1);
		else
			add_tool(reading, source, file, source->tool ?: child->key,
				 find_version(child));
	}
}

static void read_document(struct reading *reading, const struct source *source, const char *file,
			  char *text)
{
	CLEANUP(document_free) struct document document;
	bool is_json = ends_with(file, ".json");

	(is_json ? document_read_json : document_read_toml)(&document, text);
	if (!is_json || document.count > 1)
		read_keys(reading, source, file, &document.values[is_json], source->key);
}

/* The older name holds either notation. */
static void read_rust(struct reading *reading, const struct source *source, const char *file,
		      char *text)
{
	(strchr(text, '[') ? read_document : read_bare)(reading, source, file, text);
}

static const struct source sources[] = {
	{ "?(.)mise?(.local).toml", FACT_PIN, NULL, read_document, "tools.*" },
	{ "@(.tool-versions|.sdkmanrc)", FACT_PIN, NULL, read_pairs },
	{ "@(.nvmrc|.node-version)", FACT_PIN, "node", read_bare },
	{ "package.json", FACT_PIN, "node", read_document, "volta.node" },
	{ ".bun-version", FACT_PIN, "bun", read_bare },
	{ ".python-version", FACT_PIN, "python", read_bare },
	{ ".ruby-version", FACT_PIN, "ruby", read_bare },
	{ ".go-version", FACT_PIN, "go", read_bare },
	{ ".java-version", FACT_PIN, "java", read_bare },
	{ "rust-toolchain?(.toml)", FACT_PIN, "rust", read_rust, "toolchain.channel" },
	{ "global.json", FACT_PIN, "dotnet", read_document, "sdk.version" },

	/* The default image has Node.js and Python, so these count only with a version. */
	{ "package.json", FACT_RANGE, "node", read_document, "engines.node" },
	{ "pyproject.toml", FACT_RANGE, "python", read_document, "project.requires-python" },
	{ "pyproject.toml", FACT_RANGE, "python", read_document,
	  "tool.poetry.dependencies.python" },

	{ "go.@(mod|work)", FACT_RANGE, "go", read_least, "go", true },
	{ "Cargo.toml", FACT_RANGE, "rust", read_least, "rust-version", true },
	{ "@(pom.xml|@(build|settings).gradle?(.kts))", FACT_RANGE, "java", .is_needed = true },
	{ "pom.xml", FACT_RANGE, "maven", .is_needed = true },
	{ "uv.lock", FACT_RANGE, "uv", .is_needed = true },
	{ "poetry.lock", FACT_RANGE, "poetry", .is_needed = true },
	{ "Gemfile", FACT_RANGE, "ruby", .is_needed = true },
	{ "*.@(csproj|fsproj|vbproj)", FACT_RANGE, "dotnet", .is_needed = true },
	{ "build.zig", FACT_RANGE, "zig", .is_needed = true },
};

/* Says whether the source has more to give. */
static bool read_source(struct reading *reading, const struct source *source, const char *file)
{
	if (fnmatch(source->file, path_last_name(file), FNM_EXTMATCH) != 0)
		return true;

	AUTO_FREE char *text = source->read ? reading_load(reading, file, MIB) : NULL;
	size_t before = reading->count;

	if (text)
		source->read(reading, source, file, text);
	if (source->is_needed && reading->count == before)
		add_tool(reading, source, file, source->tool, "");
	return !source->tool || reading->count == before;
}

void reading_find_tools(struct reading *reading)
{
	bool done[ARRAY_SIZE(sources)] = {};

	for (enum fact_kind kind = FACT_PIN; kind <= FACT_RANGE; kind++)
		for (size_t i = 0; i < reading->files.count; i++)
			FOR_EACH(source, sources)
				if (source->kind == kind && !done[source - sources])
					done[source - sources] = !read_source(
						reading, source, reading->files.items[i]);
}
