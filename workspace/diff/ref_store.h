/* Reading a repository's refs from its files, as they were before the changes or as they are now.
 */
#pragma once

#include "workspace/undo/changes.h"

#define PACKED_REFS "packed-refs"
#define STASH_REF "refs/stash"
#define STASH_LOG "logs/refs/stash"

enum ref_time {
	REFS_BEFORE,
	REFS_NOW,
};

/* Set the first three, and leave the rest at zeros. It must not move. */
struct ref_store {
	struct changes *changes;
	const char *folder; /* as struct change has it */
	enum ref_time time;

	bool has_failed; /* a file was too large, or could not be read */
	bool has_packed; /* the next two are filled in */
	struct buffer packed_text;
	struct path_table packed; /* of const char *, by the ref's name */
};

void ref_store_free(struct ref_store *store);
#define AUTO_REF_STORE CLEANUP(ref_store_free) struct ref_store

/* Whether the folder has a file of that name. */
bool ref_store_has(const struct ref_store *store, const char *name);

/* An ID, the name of another ref, or empty if git would make nothing of it. To be freed. */
char *ref_store_read(struct ref_store *store, const char *name);

struct path_table *ref_store_packed(struct ref_store *store);

/* Adds the stash's entries, the newest first: each an ID, a space and its subject. */
void ref_store_read_stash(struct ref_store *store, struct strings *entries);
