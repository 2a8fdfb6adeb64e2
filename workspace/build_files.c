#include "workspace/build_files.h"

#include <fnmatch.h>

#include "base/path.h"

static const char *const names[] = {
	"Makefile*",
	"GNUmakefile",
	"*.mk",
	"CMakeLists.txt",
	"*.cmake",
	"CMakePresets.json",
	"configure",
	"configure.ac",
	"meson.build",
	"build.ninja",
	"BUILD.bazel",
	"MODULE.bazel",
	"*.bzl",
	".bazelrc",
	".bazelversion",
	".bazeliskrc",
	"justfile",
	"Taskfile.y*ml",
	"Rakefile",
	"Gemfile",
	"*.gemspec",
	"package.json",
	"package-lock.json",
	"npm-shrinkwrap.json",
	"pnpm-*.yaml",
	".pnpmfile.*",
	"yarn.lock",
	".npmrc",
	".yarnrc*",
	".pnp.*",
	"bunfig.toml",
	"deno.json*",
	"binding.gyp",
	"*.config.js",
	"*.config.[cm]js",
	"*.config.ts",
	".lintstagedrc*",
	"setup.py",
	"setup.cfg",
	"pyproject.toml",
	"requirements*.txt",
	"Pipfile",
	"conftest.py",
	"noxfile.py",
	"tox.ini",
	"pyrightconfig.json",
	"pyvenv.cfg",
	"Cargo.toml",
	"build.rs",
	"rust-toolchain*",
	"go.mod",
	"pom.xml",
	"*.gradle",
	"*.gradle.kts",
	"gradlew",
	"gradle-wrapper.*",
	"mvnw",
	"*.csproj",
	"composer.json",
	"Dockerfile*",
	"*.Dockerfile",
	"Containerfile",
	"*compose*.y*ml",
	"Vagrantfile",
	"*.nix",
	"*mise*.toml",
	"mise*.lock",
	".tool-versions",
	".env",
	".env.*",
	".nvim.lua",
	".nvimrc",
	".exrc",
	".gitmodules",
	".gitattributes",
	"*.code-workspace",
	".gitlab-ci.yml",
	".travis.yml",
	"Jenkinsfile",
	"azure-pipelines.yml",
	"bitbucket-pipelines.yml",
};

static const char *const folders[] = {
	"/.github/workflows/",
	"/.github/actions/",
	"/.forgejo/",
	"/.gitea/",
	"/.circleci/",
	"/.buildkite/",
	"/.ci/",
	"/.cargo/",
	"/.yarn/",
	"/.mvn/",
	"/mise-tasks/",
	"/.mise-tasks/",
	"/mise/tasks/",
};

static const char *const startup_files[] = {
	"*-packages/*.pth", "*-packages/sitecustomize.py", "*-packages/usercustomize.py",
	"*/bin/activate",   "*/bin/activate[._]*",	   "*env/bin/python*",
};

bool review_is_startup_file(const char *path)
{
	FOR_EACH(pattern, startup_files)
		if (fnmatch(*pattern, path, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

bool review_is_build_file(const char *path)
{
	if (review_is_startup_file(path))
		return true;
	FOR_EACH(folder, folders)
		if (strcasestr(path, *folder))
			return true;
	FOR_EACH(name, names)
		if (fnmatch(*name, path_last_name(path), FNM_CASEFOLD) == 0)
			return true;
	return false;
}
