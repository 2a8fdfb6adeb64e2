/* For --keep-caches: showing folders of the lasting disk where package managers keep downloads. */
#include <sys/mount.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"

/* The cache is at `within` in the folder that `variable` names, by default `usual` in the home. */
static const struct cache {
	const char *variable, *usual, *within;
} caches[] = {
	{ NULL, ".cache", "" },
	{ "XDG_CACHE_HOME", NULL, "" },
	{ "NPM_CONFIG_CACHE", ".npm", "" },
	{ "npm_config_cache", NULL, "" },
	{ NULL, ".local/share/pnpm", "store" },
	{ "YARN_GLOBAL_FOLDER", ".yarn/berry", "" },
	{ "YARN_CACHE_FOLDER", NULL, "" },
	{ "BUN_INSTALL", ".bun", "install/cache" },
	{ "BUN_INSTALL_CACHE_DIR", NULL, "" },
	{ "DENO_DIR", NULL, "" },
	{ "COREPACK_HOME", NULL, "" },
	{ "PLAYWRIGHT_BROWSERS_PATH", NULL, "" },
	{ "PIP_CACHE_DIR", NULL, "" },
	{ "UV_CACHE_DIR", NULL, "" },
	{ "CONDA_PKGS_DIRS", ".conda/pkgs", "" },
	{ "MAMBA_ROOT_PREFIX", ".local/share/mamba", "pkgs" },
	{ "CARGO_HOME", ".cargo", "registry" },
	{ "CARGO_HOME", ".cargo", "git" },
	{ "GOPATH", "go", "pkg/mod" },
	{ "GOMODCACHE", NULL, "" },
	{ "GOCACHE", NULL, "" },
	{ NULL, ".m2", "repository" },
	{ NULL, ".m2", "wrapper" },
	{ "GRADLE_USER_HOME", ".gradle", "caches" },
	{ "GRADLE_USER_HOME", ".gradle", "wrapper" },
	{ "GRADLE_USER_HOME", ".gradle", "jdks" },
	{ "NUGET_PACKAGES", ".nuget/packages", "" },
	{ "COMPOSER_HOME", NULL, "cache" },
	{ "COMPOSER_CACHE_DIR", NULL, "" },
	{ "BUNDLE_USER_HOME", ".bundle", "cache" },
	{ "GEM_HOME", NULL, "cache" },
};

static const char *find_variable(const struct task *task, const char *name)
{
	for (size_t i = task->environment.count; name && i-- > 0;) {
		const char *rest = after_prefix(task->environment.items[i], name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

/* What the image has there stays to be seen, beneath what tasks add. */
static bool mount_over(const char *path)
{
	AUTO_FREE char *upper = xformat(DISK_FOLDER "/cache-layers%s/.upper", path);
	AUTO_FREE char *work = xformat(DISK_FOLDER "/cache-layers%s/.work", path);
	AUTO_FREE char *options = xformat("lowerdir=%s,upperdir=%s,workdir=%s", path, upper, work);

	return make_folders(upper, 0755) && make_folders(work, 0755) &&
	       mount("cache", path, "overlay", MS_NOATIME, options) == 0;
}

static bool keep(const struct task *task, const char *path, struct strings *kept)
{
	const char *in_home = path_beneath(GUEST_HOME, path);
	AUTO_FREE char *name =
		in_home ? xformat("caches/%s", in_home) : xformat("caches/_%s", path);
	uid_t uid = task->start.as_root && !in_home ? 0 : task->start.uid;
	gid_t gid = uid ? task->start.gid : 0;
	AUTO_STRINGS struct strings content = {};

	for (size_t i = 0; i < kept->count; i++)
		if (path_beneath(kept->items[i], path))
			return true;
	if (!path[1] || !system_make_own_folders(path, uid, gid) || access(path, X_OK) < 0)
		return false;
	disk_list(path, &content);
	if (content.count == 0)
		mount_from_disk(name, path);
	else if (!mount_over(path))
		return false;
	strings_add(kept, path);
	return chown(path, uid, gid) == 0;
}

void caches_mount(const struct task *task)
{
	const char *home = task->start.as_root ? "/root" : GUEST_HOME;
	AUTO_STRINGS struct strings kept = {};

	for (size_t i = 0; i < task->cache_folders.count; i++) {
		const char *given = task->cache_folders.items[i];
		AUTO_FREE char *path = path_join(home, after_prefix(given, "~/") ?: given);

		if (!keep(task, path, &kept))
			die("cannot keep %s for --cache: %m", path);
	}
	/* A variable may hold a list, or something like /dev/null that turns its cache off. */
	FOR_EACH(cache, caches) {
		const char *value = find_variable(task, cache->variable) ?: "";
		const char *top = *value == '/' ? value : cache->usual;
		AUTO_FREE char *rest =
			top ? xformat("%.*s/%s", (int)strcspn(top, ":,"), top, cache->within)
			    : NULL;
		AUTO_FREE char *path = rest ? path_join(home, rest) : NULL;

		if (path)
			keep(task, path, &kept);
	}
	mount_from_disk("caches/apt", "/var/cache/apt/archives");
}
