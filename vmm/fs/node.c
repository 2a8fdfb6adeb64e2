#include "vmm/fs/node.h"

#include <fcntl.h>
#include <linux/fuse.h>

#include "base/alloc.h"
#include "base/io.h"

static struct node *create_node(struct nodes *nodes, mode_t type)
{
	struct node *node = xalloc(sizeof(*node));

	node->id = ++nodes->last_id;
	node->type = type;
	node->fd = -1;
	table_add(&nodes->by_id, &node->link, node->id);
	return node;
}

void nodes_init(struct nodes *nodes, int root_fd, size_t limit)
{
	*nodes = (struct nodes){ .root_fd = root_fd, .limit = limit, .last_id = FUSE_ROOT_ID - 1 };
	create_node(nodes, S_IFDIR);
}

static void free_name(struct table_link *link)
{
	free(container_of(link, struct name, link));
}

static void free_node(struct table_link *link)
{
	struct node *node = container_of(link, struct node, link);

	close_fd(&node->fd);
	free(node);
}

void nodes_free(struct nodes *nodes)
{
	table_clear(&nodes->by_name, free_name);
	table_clear(&nodes->by_id, free_node);
}

bool nodes_are_full(const struct nodes *nodes)
{
	return MAX(nodes->by_id.count, nodes->by_name.count) >= nodes->limit;
}

struct node *node_by_id(struct nodes *nodes, uint64_t id)
{
	struct table_link *link = table_next(&nodes->by_id, NULL, id);

	return link ? container_of(link, struct node, link) : NULL;
}

static struct name *find_name(struct nodes *nodes, const struct node *folder, const char *text)
{
	uint64_t hash = table_hash(&nodes->by_name, folder->id, text);

	for (struct table_link *link = NULL; (link = table_next(&nodes->by_name, link, hash));) {
		struct name *name = container_of(link, struct name, link);

		if (name->folder == folder && equal(name->text, text))
			return name;
	}
	return NULL;
}

struct node *node_by_name(struct nodes *nodes, const struct node *folder, const char *text)
{
	const struct name *name = find_name(nodes, folder, text);

	return name ? name->node : NULL;
}

static void add_name(struct nodes *nodes, struct node *folder, const char *text, struct node *node)
{
	size_t size = strlen(text) + 1;
	struct name *name = xalloc(sizeof(*name) + size);

	memcpy(name->text, text, size);
	name->folder = folder;
	name->node = node;
	folder->children++;
	LIST_INSERT_HEAD(&node->names, name, aliases);
	table_add(&nodes->by_name, &name->link, table_hash(&nodes->by_name, folder->id, text));
}

/* Returns the node that had the name, which may now be unneeded. */
static struct node *remove_name(struct nodes *nodes, struct name *name)
{
	struct node *node = name ? name->node : NULL;

	if (name) {
		name->folder->children--;
		LIST_REMOVE(name, aliases);
		table_remove(&nodes->by_name, &name->link);
		free(name);
	}
	return node;
}

static bool is_needed(const struct node *node)
{
	const struct name *name = LIST_FIRST(&node->names);

	if (node->id == FUSE_ROOT_ID || node->lookups || node->children || node->opens ||
	    !LIST_EMPTY(&node->shadows))
		return true;
	return name && (node->has_owner || node->has_permissions || LIST_NEXT(name, aliases));
}

void node_release(struct nodes *nodes, struct node *node)
{
	while (node && !is_needed(node)) {
		struct name *name = LIST_FIRST(&node->names);
		struct node *folder = name ? name->folder : NULL;

		remove_name(nodes, name);
		table_remove(&nodes->by_id, &node->link);
		free_node(&node->link);
		node = folder;
	}
}

void node_set_name(struct nodes *nodes, struct node *folder, const char *text, struct node *node)
{
	struct node *former = remove_name(nodes, find_name(nodes, folder, text));

	if (node)
		add_name(nodes, folder, text, node);
	/* Keeps the folder, which the caller is still using, from going with its last child. */
	folder->children++;
	node_release(nodes, former);
	folder->children--;
}

void node_move(struct nodes *nodes, struct node *from, const char *from_text, struct node *to,
	       const char *to_text, bool exchange)
{
	struct node *moved = remove_name(nodes, find_name(nodes, from, from_text));
	struct node *other = exchange ? remove_name(nodes, find_name(nodes, to, to_text)) : NULL;

	if (other)
		add_name(nodes, from, from_text, other);
	from->children++;
	node_set_name(nodes, to, to_text, moved);
	from->children--;
}

bool node_is_file(const struct node *node, const struct stat *status)
{
	return node->device == status->st_dev && node->inode == status->st_ino &&
	       node->type == (status->st_mode & S_IFMT);
}

/* After a save by rename the guest keeps its inode, and so the inotify watches on it. */
static bool can_take_over(const struct node *node, const struct stat *status)
{
	return node->type == S_IFREG && S_ISREG(status->st_mode) && node->opens == 0 &&
	       !LIST_NEXT(LIST_FIRST(&node->names), aliases);
}

struct node *node_enter(struct nodes *nodes, struct node *folder, const char *text,
			const struct stat *status)
{
	struct node *node = node_by_name(nodes, folder, text);

	if (!node || !(node_is_file(node, status) || can_take_over(node, status))) {
		if (nodes_are_full(nodes))
			return NULL;
		node = create_node(nodes, status->st_mode & S_IFMT);
		node_set_name(nodes, folder, text, node);
	}
	node->device = status->st_dev;
	node->inode = status->st_ino;
	node->lookups++;
	return node;
}

/*
 * Builds the path backwards, then moves it to the front. Returns the length before its last name.
 */
static int build_path(const struct node *folder, const char *text, char path[SHARED_PATH_MAX])
{
	size_t start = SHARED_PATH_MAX, last = strlen(text);

	for (char separator = '\0';; separator = '/') {
		size_t length = strlen(text);

		if (length >= start)
			return -ENAMETOOLONG;
		start -= length + 1;
		memcpy(path + start, text, length + 1);
		path[start + length] = separator;
		if (folder->id == FUSE_ROOT_ID)
			break;

		const struct name *name = LIST_FIRST(&folder->names);

		if (!name)
			return -ENOENT;
		text = name->text;
		folder = name->folder;
	}
	memmove(path, path + start, SHARED_PATH_MAX - start);
	return (int)(SHARED_PATH_MAX - start - last - 1);
}

int node_path(const struct node *node, char path[SHARED_PATH_MAX])
{
	const struct name *name = LIST_FIRST(&node->names);

	if (node->id == FUSE_ROOT_ID)
		return build_path(node, ".", path);
	return name ? build_path(name->folder, name->text, path) : -ENOENT;
}

int place_open(struct nodes *nodes, const struct node *folder, const char *text,
	       struct place *place)
{
	int before = folder->type == S_IFDIR ? build_path(folder, text, place->path) : -ENOTDIR;

	place_close(place);
	if (before < 0)
		return before;
	place->name = place->path + before;
	if (before > 0)
		place->path[before - 1] = '\0';
	place->folder =
		open_beneath(nodes->root_fd, before > 0 ? place->path : ".", O_PATH | O_DIRECTORY);
	if (before > 0)
		place->path[before - 1] = '/';
	if (place->folder >= 0)
		return 0;
	/* The host has put something else there. ESTALE has the guest look the path up again. */
	return errno == ELOOP || errno == ENOTDIR ? -ESTALE : -errno;
}

int place_stat(struct place *place)
{
	return or_errno(fstatat(place->folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW));
}

int place_find(struct nodes *nodes, const struct node *node, struct place *place)
{
	const struct name *name;

	if (node->id == FUSE_ROOT_ID)
		return place_open(nodes, node, ".", place) ?: place_stat(place);
	LIST_FOREACH(name, &node->names, aliases) {
		int error = place_open(nodes, name->folder, name->text, place) ?: place_stat(place);

		if (!error && node_is_file(node, &place->status))
			return 0;
		if (error && error != -ENOENT && error != -ESTALE)
			return error;
	}
	return -ESTALE;
}

void place_close(struct place *place)
{
	close_fd(&place->folder);
}
