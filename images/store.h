/*
 * The user's images.
 *
 *   sha256/ID/   root.sqfs and image.json, under the digest of both; it appears whole, by a rename
 *                and with a set-up, layer-1.sqfs and so on; see store_commit_layer
 *   names/NAME   a symlink to an ID
 *   work/...     an image in the making
 *
 * A folder is locked while it is used or made, so one in work/ without a lock is from a crash.
 * All of these die on failure, with the cause.
 */
#pragma once

#include <jansson.h>

#include "base/alloc.h"
#include "protocol/guest.h"

#define IMAGE_ROOT_NAME "root.sqfs"
#define IMAGE_ABOUT_NAME "image.json"
#define IMAGE_DEFAULT_NAME "default"
#define IMAGE_SETUP_PREFIX "setup/" /* of the names of those made by --setup */
#define IMAGE_AGENT_PREFIX "agent/"

enum {
	IMAGE_FORMAT_VERSION = 2, /* for one with layers. Any other has 1, which keeps its ID. */
	IMAGE_SHORT_ID = 12,
};

struct image {
	char *id;
	struct strings files; /* the root, and then each layer on it */
	bool is_on_default;   /* the root is hutch's own file */
	struct strings environment;
	json_t *start; /* with any of "user", "workdir" and "entrypoint"; or NULL */
};

bool store_is_name(const char *name);

/* With :latest if it has no tag. The caller frees it. */
char *store_full_name(const char *given);

/* The ID that a name, or the start of an ID, stands for; or NULL. The caller frees it. */
char *store_find(const char *given);

/* False if there is none. The image cannot be removed as long as this process lives. */
bool store_open(const char *given, struct image *image);

/* What an image.json is for. One for amd64 does not say, since that would change its ID. */
const char *store_architecture(const json_t *about);

/* Reads an image's folder, wherever that is. Dies if the image cannot run on this host. */
void store_load(const char *folder, struct image *image);
/* Writes the image.json of an image without layers there. */
void store_describe(const struct image *image, const char *folder);

/* How many files an image.json is for, up to GUEST_IMAGE_LIMIT, and their names, to be freed. */
size_t store_count_files(const json_t *about);
char *store_file_name(size_t index);

/*
 * Puts an image there, by hard links. Where that cannot be, as with an installed default image,
 * they are to the files in `twin`, which may be NULL, and only failing that is anything copied.
 */
void store_link(const struct image *image, const char *twin, const char *folder);

/* A new folder in work/, locked as long as this process lives. The caller frees the path. */
char *store_begin(void);

/* Takes the image from that folder, and removes it. Returns the ID, to be freed. */
char *store_commit(const char *work, const char *name); /* which may be NULL */
/*
 * The same for the root.sqfs there, as a layer on `base`. The new image has hard links to the
 * base's files, but only names the default image, and so ends with that.
 */
char *store_commit_layer(const char *work, const struct image *base, const char *name);
void store_name(const char *id, const char *name);

/* Names and IDs in turn. An image without a name comes with an empty one. */
void store_list(struct strings *pairs);

/* An image's folder, to be freed. */
char *store_path(const char *id);

/* The room that removing it would free. */
uint64_t store_size(const char *id);

bool store_is_in_use(const char *id);
void store_remove_name(const char *name);
/* With all its names. False if it is in use. */
bool store_remove(const char *id);

/* Removes what crashes have left, unless `dry`, and returns its size. */
uint64_t store_sweep(bool dry);
