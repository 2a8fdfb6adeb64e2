#include "vmm/fs/shadow.h"

#include <time.h>

#include "base/path.h"
#include "workspace/git/versions.h"

#define FIRST_ID BIT(63)

static void free_shadow(struct table_link *link)
{
	struct shadow *shadow = container_of(link, struct shadow, by_id);

	buffer_free(&shadow->content);
	free(shadow);
}

static void leave_link(struct table_link *link UNUSED)
{
}

void shadows_free(struct shadows *shadows)
{
	table_clear(&shadows->by_name, leave_link);
	table_clear(&shadows->by_id, free_shadow);
	shadows->size = 0;
}

struct shadow *shadow_by_id(const struct shadows *shadows, uint64_t id)
{
	struct table_link *link = table_next(&shadows->by_id, NULL, id);

	return link ? container_of(link, struct shadow, by_id) : NULL;
}

struct shadow *shadow_by_name(struct shadows *shadows, const struct shadow_list *folder,
			      const char *name)
{
	if (LIST_EMPTY(folder))
		return NULL;

	uint64_t hash = table_hash(&shadows->by_name, (uintptr_t)folder, name);

	for (struct table_link *link = NULL; (link = table_next(&shadows->by_name, link, hash));) {
		struct shadow *shadow = container_of(link, struct shadow, by_name);

		if (shadow->folder == folder && equal(shadow->name, name))
			return shadow;
	}
	return NULL;
}

static size_t size_of(const char *path)
{
	return sizeof(struct shadow) + strlen(path) + 1;
}

static bool take_room(struct shadows *shadows, size_t size)
{
	if (size > GIT_VERSIONS_LIMIT - shadows->size)
		return false;
	shadows->size += size;
	return true;
}

struct shadow *shadow_add(struct shadows *shadows, struct shadow_list *folder, const char *path,
			  mode_t mode)
{
	struct shadow *former = shadow_by_name(shadows, folder, path_last_name(path));

	if (former)
		shadow_drop(shadows, former);
	if (!take_room(shadows, size_of(path)))
		return NULL;

	struct shadow *shadow = xalloc(size_of(path));

	memcpy(shadow->path, path, strlen(path) + 1);
	shadow->name = path_last_name(shadow->path);
	shadow->id = FIRST_ID + ++shadows->last_id;
	shadow->mode = mode;
	shadow->folder = folder;
	clock_gettime(CLOCK_REALTIME, &shadow->changed);
	LIST_INSERT_HEAD(folder, shadow, siblings);
	table_add(&shadows->by_id, &shadow->by_id, shadow->id);
	table_add(&shadows->by_name, &shadow->by_name,
		  table_hash(&shadows->by_name, (uintptr_t)folder, shadow->name));
	return shadow;
}

bool shadow_append(struct shadows *shadows, struct shadow *shadow, const void *data, size_t size)
{
	if (!take_room(shadows, size))
		return false;
	buffer_append(&shadow->content, data, size);
	return true;
}

/* git records no folders, so to the review a folder is only the absence of a file. */
void shadow_announce(const struct shadows *shadows, const struct shadow *shadow)
{
	git_version_announce(shadows->review_fd, shadow->path,
			     S_ISDIR(shadow->mode) ? 0 : shadow->mode, &shadow->content);
}

// NOLINTNEXTLINE(misc-no-recursion): git_view.c bounds the depth
void shadow_drop(struct shadows *shadows, struct shadow *shadow)
{
	shadow_drop_all(shadows, &shadow->children);
	git_version_withdraw(shadows->review_fd, shadow->path);
	shadows->size -= size_of(shadow->path) + shadow->content.size;
	LIST_REMOVE(shadow, siblings);
	table_remove(&shadows->by_name, &shadow->by_name);
	table_remove(&shadows->by_id, &shadow->by_id);
	free_shadow(&shadow->by_id);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void shadow_drop_all(struct shadows *shadows, struct shadow_list *folder)
{
	for (struct shadow *shadow = LIST_FIRST(folder), *next; shadow; shadow = next) {
		next = LIST_NEXT(shadow, siblings);
		shadow_drop(shadows, shadow);
	}
}
