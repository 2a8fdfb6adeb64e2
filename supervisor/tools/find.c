#include "supervisor/tools/find.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/disk.h"
#include "base/path.h"
#include "base/program.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/tools/kinds.h"
#include "supervisor/tools/root.h"
#include "supervisor/tools/shim.h"

/* Where installations are kept, one to a folder. */
static const struct shelf {
	const char *tool;     /* NULL: any, and %s in `folder` is its name */
	const char *variable; /* that moves `top`, or NULL */
	const char *top;      /* from the home folder */
	const char *folder;
	const char *pattern; /* for the names there; NULL: all */
} shelves[] = {
	{ "node", "NVM_DIR", ".nvm", "versions/node" },
	{ "node", NULL, ".config/nvm", "versions/node" },
	{ "node", "FNM_DIR", ".local/share/fnm", "node-versions" },
	{ "node", "VOLTA_HOME", ".volta", "tools/image/node" },
	{ "node", "NODENV_ROOT", ".nodenv", "versions" },
	{ "python", "PYENV_ROOT", ".pyenv", "versions" },
	{ "python", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "" },
	{ "ruby", "RBENV_ROOT", ".rbenv", "versions" },
	{ "rust", "RUSTUP_HOME", ".rustup", "toolchains" },
	{ "go", NULL, "sdk", "", "go*" },
	{ "go", NULL, "/usr/local", "", "go" },
	{ "go", NULL, "/usr/lib", "", "go-1.*" },
	{ "java", NULL, ".jdks", "" },
	{ "java", NULL, "/usr/lib/jvm", "" },
	{ NULL, "MISE_DATA_DIR", ".local/share/mise", "installs/%s" },
	{ NULL, "ASDF_DATA_DIR", ".asdf", "installs/%s" },
	{ NULL, "SDKMAN_DIR", ".sdkman", "candidates/%s" },
};

/* Within one of those. */
static const char *const program_folders[] = { "bin", "", "go/bin", "installation/bin" };

/* Words for whichever version is at hand. */
static const char *const any_version[] = { "latest", "node",   "stable",  "lts",
					   "lts/*",  "system", "default", "current" };

static const char *program_name(const struct installations *all)
{
	const struct tool_kind *kind = tool_kind_find(all->name);

	return kind ? kind->program : all->name;
}

static char *find_program_in(const char *folder, const char *name)
{
	FOR_EACH(inside, program_folders) {
		AUTO_FREE char *path = xformat("%s/%s/%s", folder, *inside, name);

		if (program_is_at(path))
			return path_join("/", path);
	}
	return NULL;
}

static bool can_be_lent(const struct installations *all, const char *program)
{
	const struct tool_kind *kind = tool_kind_find(all->name);
	AUTO_ROOT root = root_of_program(program);

	return root.folder || !kind || kind->stands_alone;
}

/* A tool's programs may have other names, and its archive a folder at the top. */
static char *find_folder_with_programs(const char *folder)
{
	AUTO_STRINGS struct strings names = {}, programs = {};

	strings_add(&names, "");
	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = path_join(folder, names.items[i]);

		root_list_programs(path, 1, &programs);
		if (programs.count > 0)
			return xstrdup(path);
	}
	return NULL;
}

static void add_folder(struct installations *all, const char *folder)
{
	AUTO_FREE char *path = find_program_in(folder, program_name(all));

	if (path && !can_be_lent(all, path))
		return;
	if (!path && !tool_kind_find(all->name))
		path = find_folder_with_programs(folder);
	if (!path || path_touches(all->writable, path))
		return;
	all->managed = xresize(all->managed, all->count + 1, sizeof(*all->managed));
	all->managed[all->count++] =
		(struct installation){ xstrdup(path), xstrdup(path_last_name(folder)) };
}

static void search_shelf(struct installations *all, const struct shelf *shelf, const char *name)
{
	const char *moved = shelf->variable ? getenv(shelf->variable) : NULL;
	AUTO_FREE char *home = folder_home(), *inside = xformat(shelf->folder, name);
	AUTO_FREE char *top = path_join(home, moved && *moved == '/' ? moved : shelf->top);
	AUTO_FREE char *folder = path_join(top, inside);
	AUTO_STRINGS struct strings titles = {};

	disk_list(folder, &titles);
	for (size_t i = 0; i < titles.count; i++) {
		AUTO_FREE char *path = path_join(folder, titles.items[i]);

		if (fnmatch(shelf->pattern ?: "*", titles.items[i], 0) == 0)
			add_folder(all, path);
	}
}

struct installations installations_find(const struct strings *writable, const char *name,
					bool on_path)
{
	struct installations all = { writable, tool_usual_name(name),
				     .has_searched_path = !on_path };
	const struct tool_kind *kind = tool_kind_find(name);
	AUTO_STRINGS struct strings names = {};

	strings_add_split(&names, kind ? kind->names : name, " ");
	FOR_EACH(shelf, shelves)
		for (size_t i = 0; i < names.count; i++)
			if (!shelf->tool || equal(shelf->tool, names.items[i]))
				search_shelf(&all, shelf, names.items[i]);
	return all;
}

void installations_free(struct installations *all)
{
	FOR_EACH_OF(struct installation, one, all->managed, all->count) {
		free(one->path);
		free(one->title);
	}
	free(all->managed);
	free(all->on_path.path);
	free(all->unlendable);
	free(all->name);
}

bool installations_exist(const struct strings *writable, const char *name)
{
	AUTO_INSTALLATIONS all = installations_find(writable, name, false);
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	for (size_t i = 0; i < folders.count && all.count == 0; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folders.items[i], program_name(&all));

		if (*path == '/' && access(path, X_OK) == 0 && !path_touches(writable, path))
			return can_be_lent(&all, path);
	}
	return all.count > 0;
}

/* Only when it is needed, since a shim takes up to a tenth of a second to answer. */
static struct installation *find_on_path(struct installations *all)
{
	if (!all->has_searched_path) {
		char *program = shim_find_program(all->writable, program_name(all));

		*(program && can_be_lent(all, program) ? &all->on_path.path : &all->unlendable) =
			program;
		all->on_path.title = "";
		all->has_searched_path = true;
	}
	return all->on_path.path ? &all->on_path : NULL;
}

/* Java 8 is also 1.8. */
static const char *skip_to_number(const struct installations *all, const char *text)
{
	text += strcspn(text, "0123456789");
	return equal(all->name, "java") ? after_prefix(text, "1.") ?: text : text;
}

/* A title such as "stable-x86_64" does not tell, and then the program is asked. */
static const struct version *learn_version(struct installations *all, struct installation *one)
{
	const struct tool_kind *kind = tool_kind_find(all->name);
	char *const argv[] = { one->path, kind ? (char *)kind->version_flag : "--version", NULL };
	AUTO_BUFFER struct buffer answer = {};

	if (one->has_version)
		return &one->version;
	one->has_version = true;
	if (version_read(one->title).count > 1)
		one->version = version_read(skip_to_number(all, one->title));
	else if ((kind || one == &all->on_path) && shim_ask(all->writable, argv, true, &answer))
		one->version = version_read(
			skip_to_number(all, strstr(answer.data, "version") ?: answer.data));
	return &one->version;
}

static bool is_in(struct installations *all, struct installation *one, const char *range)
{
	return one && (!*range || version_is_in(learn_version(all, one), range));
}

static struct installation *find_latest(struct installations *all, const char *range)
{
	struct installation *best = NULL;

	FOR_EACH_OF(struct installation, one, all->managed, all->count)
		if (is_in(all, one, range) &&
		    (!best || version_compare(learn_version(all, one), learn_version(all, best),
					      ARRAY_SIZE(one->version.parts)) > 0))
			best = one;
	return best;
}

static struct installation *choose_in_range(struct installations *all, const char *range)
{
	bool is_exact = isdigit((unsigned char)*range);
	struct installation *managed = is_exact ? find_latest(all, range) : NULL;

	if (managed)
		return managed;
	return is_in(all, find_on_path(all), range) ? &all->on_path : find_latest(all, range);
}

/* rustup adds the machine to a channel's name. */
static struct installation *find_by_title(struct installations *all, const char *wanted)
{
	FOR_EACH_OF(struct installation, one, all->managed, all->count) {
		const char *rest = after_prefix(one->title, wanted);

		if (rest && (!*rest || fnmatch("-[a-z]*-unknown-linux-*", rest, 0) == 0))
			return one;
	}
	return NULL;
}

/* `wanted` as a range, to be freed; NULL for a name that only a manager knows. */
static char *make_range(const struct installations *all, const char *wanted)
{
	const char *code_name = after_prefix(wanted, "lts/");

	FOR_EACH(word, any_version)
		if (equal(wanted, *word))
			return xstrdup("");
	/* Node.js 4 was Argon, and each second release since has had the next letter. */
	if (code_name && isalpha((unsigned char)*code_name))
		return xformat("%d", 4 + 2 * (tolower((unsigned char)*code_name) - 'a'));
	if (!isalnum((unsigned char)*wanted))
		return xstrdup(wanted);
	if (after_prefix(wanted, "nightly") || after_prefix(wanted, "beta"))
		return NULL;
	return *skip_to_number(all, wanted) ? xstrdup(skip_to_number(all, wanted)) : NULL;
}

const struct installation *installations_choose(struct installations *all, const char *wanted)
{
	AUTO_FREE char *range = make_range(all, wanted);
	const struct installation *named = *wanted ? find_by_title(all, wanted) : NULL;

	return named ?: range ? choose_in_range(all, range) : NULL;
}

bool installations_would_take(const struct installations *all, const char *wanted,
			      const struct version *version)
{
	AUTO_FREE char *range = make_range(all, wanted);

	return range && version_is_in(version, range);
}

const struct installation *installations_choose_near(struct installations *all, const char *wanted,
						     size_t series)
{
	AUTO_FREE char *range = make_range(all, wanted);
	const struct version version = version_read(range ?: "");
	AUTO_FREE char *start = series == 1
					? xformat("%lu", version.parts[0])
					: xformat("%lu.%lu", version.parts[0], version.parts[1]);

	if (series == 0)
		return find_latest(all, "") ?: find_on_path(all);
	return version.count > series ? choose_in_range(all, start) : NULL;
}

char *installations_describe(struct installations *all)
{
	AUTO_STRINGS struct strings titles = {};

	FOR_EACH_OF(const struct installation, one, all->managed, all->count)
		strings_add_once(&titles, one->title);
	if (find_on_path(all)) {
		const struct version *version = learn_version(all, &all->on_path);

		strings_add_format(&titles, "%lu.%lu.%lu on PATH", version->parts[0],
				   version->parts[1], version->parts[2]);
	}
	return titles.count > 0 ? strings_join(&titles, ", ") : xstrdup("none");
}
