#include "policy/mounts.h"

#include "base/alloc.h"
#include "base/path.h"

struct mount {
	const char *id, *parent, *device;
	const char *root;  /* the folder of the file system that it shows */
	const char *point; /* where it shows that */
};

struct mounts {
	struct mount *items;
	size_t count;
};

bool aliases_add(struct patterns *aliases, const char *path, const char *other)
{
	FOR_EACH_ALIAS(alias, aliases)
		if (equal(alias.path, path) && equal(alias.other, other))
			return true;
	return aliases->size + strlen(path) + strlen(other) + 2 <= sizeof(aliases->text) &&
	       patterns_append(aliases, path) && patterns_append(aliases, other);
}

/* The kernel writes white space and backslashes as \ooo. */
static const char *next_field(char **line)
{
	char *field = strsep(line, " "), *out = field;

	if (!field)
		return "";
	for (const char *c = field; *c; c++) {
		if (*c == '\\' && strspn(c + 1, "01234567") >= 3) {
			*out++ = (char)((c[1] - '0') << 6 | (c[2] - '0') << 3 | (c[3] - '0'));
			c += 3;
		} else {
			*out++ = *c;
		}
	}
	*out = '\0';
	return field;
}

static struct mounts parse(char *text)
{
	struct mounts mounts = {};
	size_t lines = 1;

	for (const char *c = text; *c; c++)
		lines += *c == '\n';
	mounts.items = xresize(NULL, lines, sizeof(struct mount));
	for (char *line; (line = strsep(&text, "\n"));) {
		struct mount mount;

		mount.id = next_field(&line);
		mount.parent = next_field(&line);
		mount.device = next_field(&line);
		mount.root = next_field(&line);
		mount.point = next_field(&line);
		if (*mount.root == '/' && *mount.point == '/')
			mounts.items[mounts.count++] = mount;
	}
	return mounts;
}

/* Whether `path` shows what this mount has there, and not what another has put over it. */
static bool shows(const struct mounts *mounts, const struct mount *mount, const char *path)
{
	FOR_EACH_OF(const struct mount, over, mounts->items, mounts->count)
		if (over != mount && equal(over->parent, mount->id) &&
		    path_beneath(over->point, path))
			return false;
	return true;
}

/* Adds what `other` shows of `path`, a place in `mount`, or of something beneath it. */
static bool add_overlap(const struct mounts *mounts, const struct mount *mount, const char *path,
			const struct mount *other, struct patterns *aliases)
{
	AUTO_FREE char *source = path_join(mount->root, path_beneath(mount->point, path));
	const char *within = path_beneath(other->root, source);
	const char *part = within ? "" : path_beneath(source, other->root);

	if (!part)
		return true;

	AUTO_FREE char *here = path_join(path, part),
		       *there = path_join(other->point, within ?: "");

	return equal(here, there) || !shows(mounts, mount, here) || !shows(mounts, other, there) ||
	       aliases_add(aliases, here, there);
}

bool mounts_find_aliases(const char *mountinfo, const char *folder, struct patterns *aliases)
{
	AUTO_FREE char *text = xstrdup(mountinfo);
	struct mounts mounts = parse(text);
	bool fits = true;

	FOR_EACH_OF(const struct mount, mount, mounts.items, mounts.count) {
		const char *path = path_beneath(mount->point, folder)	? folder
				   : path_beneath(folder, mount->point) ? mount->point
									: NULL;

		FOR_EACH_OF(const struct mount, other, mounts.items, path ? mounts.count : 0)
			if (other != mount && equal(other->device, mount->device))
				fits = fits && add_overlap(&mounts, mount, path, other, aliases);
	}
	free(mounts.items);
	return fits;
}
