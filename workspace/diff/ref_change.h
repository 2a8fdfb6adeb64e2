/* What became of one ref or stash entry, or of a whole repository, and the words for it. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

enum ref_fate {
	REF_CREATED,
	REF_FORWARD,
	REF_SWITCHED, /* a symbolic ref, such as HEAD, leads elsewhere */
	REF_DELETED,
	REF_BACKWARD,
	REF_SIDEWAYS,
	REF_MOVED,  /* git cannot tell which way */
	REF_UNREAD, /* of a repository */
	REF_FATE_COUNT,
};

extern const char *const ref_fate_names[REF_FATE_COUNT];

/* It owns its texts, of which none is NULL. They are the guest's, and are not escaped. */
struct ref_change {
	enum ref_fate fate;
	char *repository;	/* its folder, from the workspace */
	char *name;		/* empty for the whole repository */
	char *old, *new;	/* an ID, the name of another ref, or empty */
	char *remark;		/* a stash entry's subject, or why the repository was not read */
	struct strings commits; /* the newest that it gained: an ID, a space and the subject */
	bool has_more_commits;
};

void ref_change_free(struct ref_change *change);

/* Whether it may have left commits that nothing leads to. */
bool ref_change_is_loss(const struct ref_change *change);

/* Such as "deleted refs/heads/fix, which was at ...". To be freed. */
char *ref_change_describe(const struct ref_change *change);

json_t *ref_change_to_json(const struct ref_change *change);

/* Whether a ref's value is an ID. */
bool ref_is_id(const char *value);
