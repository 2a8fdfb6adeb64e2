#include "supervisor/tools/shim.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/trusted.h"

/* Each answers "which NAME" with a path. */
static const char *const managers[] = { "mise",	 "asdf", "pyenv", "rbenv", "nodenv",
					"goenv", "jenv", "volta", "rustup" };

bool shim_ask(const struct strings *writable, char *const argv[], bool errors,
	      struct buffer *output)
{
	AUTO_STRINGS struct strings environment = {};

	/* The first of two wins. Nothing is to be downloaded. */
	strings_add_split(&environment, "RUSTUP_AUTO_INSTALL=0 GOTOOLCHAIN=local", " ");
	environment_copy_trusted(writable, &environment);
	buffer_append(output, "", 0);
	return !path_is_exposed(writable, argv[0]) &&
	       program_run(argv, environment.items, -1, errors, output);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* A shim is a link to its manager or to MANAGER-shim, or a script in "shims" that names it. */
static char *find_manager(const struct strings *writable, const char *program, const char *name)
{
	AUTO_FREE char *real = path_real(program), *folder = path_folder(real ?: program);
	AUTO_FREE char *beside = path_join(folder, name), *helper = xformat("%s-shim", beside);
	AUTO_FREE char *in_bin = xformat("%s/../bin/%s", folder, name);
	AUTO_BUFFER struct buffer script = {};

	if (equal(path_last_name(program), name))
		return NULL;
	if (is_same_file(program, beside) || is_same_file(program, helper))
		return xstrdup(beside);
	if (!ends_with(folder, "/shims") || !read_plain_file(program, 64 * KIB, &script) ||
	    !strstr(script.data, name))
		return NULL;
	return access(in_bin, X_OK) == 0 ? xstrdup(in_bin)
					 : program_find(writable, name) ?: xstrdup(in_bin);
}

static char *follow(const struct strings *writable, const char *program)
{
	FOR_EACH(name, managers) {
		AUTO_FREE char *manager = find_manager(writable, program, *name);
		char *const argv[] = { manager, "which", (char *)path_last_name(program), NULL };
		AUTO_BUFFER struct buffer answer = {};

		if (!manager)
			continue;
		return shim_ask(writable, argv, false, &answer) && *answer.data == '/'
			       ? xstrdup(text_trim(answer.data))
			       : NULL;
	}
	return xstrdup(program);
}

static bool is_trusted_program(const struct strings *writable, const char *path)
{
	return *path == '/' && program_is_at(path) && !path_touches(writable, path);
}

/* A shim with no version to lead to leaves the name to the rest of PATH. */
char *shim_find_program(const struct strings *writable, const char *name)
{
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folders.items[i], name);
		AUTO_FREE char *first =
			is_trusted_program(writable, path) ? follow(writable, path) : NULL;
		/* mise's Rust is rustup's. */
		AUTO_FREE char *second = first ? follow(writable, first) : NULL;

		if (second && is_trusted_program(writable, second))
			return xstrdup(second);
	}
	return NULL;
}
