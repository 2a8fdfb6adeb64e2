/* Which network presets a project's package clients would use. */
#include <fnmatch.h>

#include "base/path.h"
#include "workspace/project/reading.h"

#define NPM_LOCKS "@(package-lock.json|npm-shrinkwrap.json|yarn.lock|pnpm-lock.yaml|bun.lock)"
#define PYTHON_FILES \
	"@(*requirements*.@(txt|in)|pyproject.toml|setup.py|Pipfile|uv.lock|poetry.lock)"
#define DOCKERFILES "@(?(*.)Dockerfile|Dockerfile.*|Containerfile)"

static const struct sign {
	const char *file; /* as fnmatch takes it, with FNM_EXTMATCH */
	const char *text; /* that the file must have, or NULL */
	const char *preset;
} signs[] = {
	{ "@(package.json|deno.json|deno.jsonc)", NULL, "@npm" },
	{ "binding.gyp", NULL, "@node" },
	{ NPM_LOCKS, "node-gyp", "@node" },
	{ NPM_LOCKS, "prebuild-install", "@github" },
	{ NPM_LOCKS, "codeload.github.com", "@github" },
	{ NPM_LOCKS, "git@github.com", "@github" },
	/* A browser needs the system's libraries, or is the system's own. */
	{ "package.json", "playwright", "@playwright" },
	{ "package.json", "playwright", "@apt" },
	{ "package.json", "puppeteer", "@apt" },
	{ PYTHON_FILES, NULL, "@pypi" },
	{ PYTHON_FILES, "git+https://github.com/", "@github" },
	{ "@(environment.y?(a)ml|pixi.toml)", NULL, "@conda" },
	{ "Cargo.toml", NULL, "@crates" },
	{ "Cargo.lock", "git+https://github.com/", "@github" },
	{ "go.mod", NULL, "@go" },
	{ "@(pom.xml|build.gradle?(.kts)|build.sbt)", NULL, "@maven" },
	{ "@(build|settings).gradle?(.kts)", NULL, "@gradle" },
	{ "@(Gemfile|*.gemspec)", NULL, "@rubygems" },
	{ "*.@(csproj|fsproj|vbproj)", NULL, "@nuget" },
	{ "composer.json", NULL, "@composer" },
	{ "CMakeLists.txt", "GIT_REPOSITORY https://github.com/", "@github" },
	{ ".gitmodules", "https://github.com/", "@github" },
	{ "@(" DOCKERFILES "|?(docker-)compose.y?(a)ml)", NULL, "@containers" },
};

static const struct sign command_signs[] = {
	{ NULL, "apt-get ", "@apt" },	   { NULL, "apt install", "@apt" },
	{ NULL, "apk add", "@alpine" },	   { NULL, "pip install", "@pypi" },
	{ NULL, "pip3 install", "@pypi" }, { NULL, "npm ", "@npm" },
	{ NULL, "go install", "@go" },	   { NULL, "cargo install", "@crates" },
	{ NULL, "rustup ", "@rustup" },	   { NULL, "gem install", "@rubygems" },
};

void reading_find_presets_in_commands(struct reading *reading, const char *file, const char *text)
{
	FOR_EACH(sign, command_signs)
		if (reading->settings->topics & PROJECT_PRESETS && strstr(text, sign->text))
			reading_add(reading,
				    (struct fact){ FACT_PRESET, sign->preset, .file = file });
}

static bool is_named(const char *file, const char *pattern)
{
	return fnmatch(pattern, path_last_name(file), FNM_EXTMATCH) == 0;
}

static bool shows_sign(struct reading *reading, const char *file, const struct sign *sign)
{
	if (!is_named(file, sign->file))
		return false;

	AUTO_FREE char *text = sign->text ? reading_load(reading, file, 64 * MIB) : NULL;

	return !sign->text || (text && strstr(text, sign->text));
}

void reading_find_presets(struct reading *reading)
{
	const struct strings *files = &reading->files;

	FOR_EACH(sign, signs)
		for (size_t i = 0; i < files->count; i++)
			if (shows_sign(reading, files->items[i], sign)) {
				reading_add(reading, (struct fact){ FACT_PRESET, sign->preset,
								    .file = files->items[i] });
				break;
			}
	for (size_t i = 0; i < files->count; i++) {
		const char *file = files->items[i];
		AUTO_FREE char *text =
			is_named(file, DOCKERFILES) ? reading_load(reading, file, MIB) : NULL;

		if (!text)
			continue;
		reading_add(reading, (struct fact){ FACT_DOCKER, .file = file });
		reading_find_presets_in_commands(reading, file, text);
	}
}
