/* An agent's preset: a folder with agent.ini, and what that adds to the policy. */
#pragma once

#include "base/alloc.h"

#define AGENT_FILE_NAME "agent.ini"
#define AGENT_FLAGS_VARIABLE "HUTCH_AGENT_FLAGS"

enum {
	AGENT_INSTRUCTIONS_LIMIT = 8
};

enum agent_field {
	/* In [agent]. */
	AGENT_PACKAGE,
	AGENT_INSTALL_ALLOW,
	AGENT_FLAGS,
	AGENT_ENV,
	AGENT_PASS,
	AGENT_ALLOW,
	AGENT_BACKGROUND,
	AGENT_NOTE,
	AGENT_READ_ONLY,
	AGENT_INSTRUCTIONS,
	AGENT_TRANSCRIPTS,
	AGENT_TRANSCRIPT_NAMES,
	AGENT_SIGN_IN,
	AGENT_SIGN_IN_ALLOW,

	/* In a [key NAME]. */
	AGENT_HOSTS,
	AGENT_REQUESTS,
	AGENT_HEADER,
	AGENT_PREFIX,
	AGENT_CARRIERS,
	AGENT_ALIAS,
	AGENT_BASE_URL,
	AGENT_WHEN,
	AGENT_FIELD_COUNT,
};

/* A list has one of these for each item. */
struct agent_value {
	enum agent_field field;
	char *key; /* the name of its [key] section, or "" */
	char *text;
	char *place; /* FILE:LINE */
};

struct agent {
	char *name;    /* NULL: the task has no agent */
	char *version; /* NULL: the one that is installed */
	bool refused;  /* by --agent none */
	bool signs_in;
	bool without_api_check;
	bool without_transcripts;
	bool brings_instructions;

	/* From agent_read. */
	char *folder;
	struct agent_value *values;
	size_t value_count;
	struct strings keys;

	/* From agent_grant. */
	bool has_key;
	struct strings hosts; /* HOST[:PORT] of its keys */

	char *formats; /* from formats_load: a JSON object of those that the rules name */
};

#define FOR_EACH_AGENT_VALUE(item, of, wanted)                                       \
	FOR_EACH_OF(const struct agent_value, item, (of)->values, (of)->value_count) \
		if ((item)->field == (wanted))

/* Takes NAME[@VERSION] or "none". Returns NULL, or how to write it. */
const char *agent_choose(struct agent *agent, const char *text);

void agent_free(struct agent *agent);

/* The last such value outside the [key] sections, or NULL. */
const char *agent_get(const struct agent *agent, enum agent_field field);

/* The rest return NULL, or a message to be freed. */

char *agent_read(struct agent *agent, const char *folder);

struct policy;

/* Adds the agent's variables and hosts, and brokers those of its keys that the user has. */
char *agent_grant(struct policy *policy);

/* Applies each value of a field as the policy's setting of that name. */
char *agent_apply(struct policy *policy, const struct agent *agent, enum agent_field field,
		  const char *setting);

/* After agent_grant: what to do, if the agent has neither a key nor a sign-in. */
char *agent_check_key(const struct agent *agent);
