/* The one table behind the flags and the INI keys, and the table of a [secret] section's keys. */
#pragma once

#include "policy/policy.h"

enum {
	SETTING_LIST = 1 << 0,	      /* takes several values, with commas between them */
	SETTING_ADDS = 1 << 1,	      /* takes one, and more by being repeated */
	SETTING_PATH = 1 << 2,	      /* in a file, ~ and relative paths are expanded */
	SETTING_TIGHTENS = 1 << 3,    /* grants nothing; for a switch, when it is on */
	SETTING_LOCKS = 1 << 4,	      /* the administrator may set it, and then nobody else */
	SETTING_LIMIT = 1 << 5,	      /* only the administrator sets it, and it has no flag */
	SETTING_FIRST = 1 << 6,	      /* is needed before the files can be read */
	SETTING_PRIVATE = 1 << 7,     /* its value stays out of the audit log */
	SETTING_QUIET_VALUE = 1 << 8, /* an error shows it only up to an = or @ */
	SETTING_SERVES = 1 << 9,      /* its flag is only for hutch serve */
};

struct setting {
	const char *name;    /* both --name and the key */
	char letter;	     /* the short flag, or 0 */
	const char *section; /* NULL: only a flag */
	const char *value;   /* its name in the help. NULL: a switch, yes or no in a file */
	unsigned flags;
	const char *(*apply)(struct policy *policy, const char *value);
	const char *help; /* NULL for those without a flag, which come last */
};

/* Each ends with an entry that has no name. */
extern const struct setting settings[];
extern const struct setting secret_settings[];

/* The setting in `table` with this name or else one spelled much like it, or NULL. */
const struct setting *setting_nearest(const struct setting *table, const char *name);

/* Whether this value is a path, which in a file may start with ~ or at that file. */
bool setting_takes_path(const struct setting *setting, const char *value);

/* Whether this value can only take something away. */
bool setting_tightens(const struct setting *setting, const char *value);

/* Parts of an `apply`. Like it, they return NULL or what is wrong and how to write it. */
const char *setting_set_text(char **text, const char *value);
const char *setting_set_switch(bool *on, const char *value);
const char *setting_set_duration(uint64_t *milliseconds, const char *value);
const char *setting_set_size(uint64_t *bytes, const char *value);
/* For a cap in bytes, which is 0 while there is none. The lowest that anyone gives holds. */
const char *setting_lower_cap(uint64_t *cap, const char *value);

/* The rest of the table's functions, in the other files of this folder. */
const char *setting_protect(struct policy *policy, const char *value);
const char *setting_hide(struct policy *policy, const char *value);
const char *setting_unprotect(struct policy *policy, const char *value);
const char *setting_read(struct policy *policy, const char *value);
const char *setting_write(struct policy *policy, const char *value);
const char *setting_dotfile(struct policy *policy, const char *value);
const char *setting_local(struct policy *policy, const char *value);
const char *setting_stat_cache(struct policy *policy, const char *value);
const char *setting_deny_read(struct policy *policy, const char *value);
const char *setting_worktree(struct policy *policy, const char *value);
const char *setting_worktree_copy(struct policy *policy, const char *value);
const char *setting_max_write(struct policy *policy, const char *value);
const char *setting_max_send(struct policy *policy, const char *value);
const char *setting_allow(struct policy *policy, const char *value);
const char *setting_deny(struct policy *policy, const char *value);
const char *setting_allow_only(struct policy *policy, const char *value);
const char *setting_narrow(struct policy *policy, const char *value);
const char *setting_resolve(struct policy *policy, const char *value);
const char *setting_resolver(struct policy *policy, const char *value);
const char *setting_proxy(struct policy *policy, const char *value);
const char *setting_host_port(struct policy *policy, const char *value);
const char *setting_publish(struct policy *policy, const char *value);
const char *setting_ssh_host(struct policy *policy, const char *value);
const char *setting_ssh_key(struct policy *policy, const char *value);
const char *setting_tool(struct policy *policy, const char *value);
const char *setting_cache(struct policy *policy, const char *value);
const char *setting_forbid(struct policy *policy, const char *value);
const char *setting_cap(struct policy *policy, const char *value);
const char *setting_listen(struct policy *policy, const char *value);
const char *setting_tls_certificate(struct policy *policy, const char *value);
const char *setting_tls_key(struct policy *policy, const char *value);
const char *setting_no_tls(struct policy *policy, const char *value);
const char *setting_registry(struct policy *policy, const char *value);
const char *setting_max_sandboxes(struct policy *policy, const char *value);
const char *setting_total_memory(struct policy *policy, const char *value);
