#include "supervisor/tools/kinds.h"

#include "base/alloc.h"

static const struct tool_kind kinds[] = {
	{ "node nodejs", "node", "--version", 1, true, "npm npx corepack", "20.19" },
	{ "python python3", "python3", "--version", 2, .in_image = "3.13" },
	/* Go fetches the version that go.mod asks for, and a later Rust builds earlier code. */
	{ "go golang", "go", "version", 0 },
	{ "rust cargo rustc rustup", "rustc", "--version", 0 },
	{ "java jdk javac", "java", "-version", 1 },
	{ "maven mvn", "mvn", "--version", 1 },
	{ "gradle", "gradle", "--version", 1 },
	{ "ruby", "ruby", "--version", 2 },
	{ "php", "php", "--version", 2 },
	{ "dotnet", "dotnet", "--version", 1 },
	{ "zig", "zig", "version", 2 },
	{ "poetry", "poetry", "--version", 1 },
	{ "uv", "uv", "--version", 0, true, "uvx" },
	{ "bun", "bun", "--version", 1, true, "bunx" },
	{ "deno", "deno", "--version", 1, true },
};

const struct tool_kind *tool_kind_find(const char *name)
{
	FOR_EACH(kind, kinds) {
		AUTO_STRINGS struct strings names = {};

		strings_add_split(&names, kind->names, " ");
		if (strings_have(&names, name))
			return kind;
	}
	return NULL;
}

char *tool_usual_name(const char *name)
{
	const struct tool_kind *kind = tool_kind_find(name);

	return kind ? xstrndup(kind->names, strcspn(kind->names, " ")) : xstrdup(name);
}
