/* What hutch doctor has found: lines for people as they come, or at the end one object of JSON. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

enum health {
	HEALTH_OK,
	HEALTH_SKIPPED,
	HEALTH_WARNING,
	HEALTH_FAILED
};

struct checkup {
	bool as_json;
	bool has_failed;
	int64_t started_ms; /* of the check that is told next, or 0 if that is not timed */
	json_t *checks;
};

void checkup_tell(struct checkup *checkup, enum health health, const char *subject,
		  const char *format, ...) PRINTF(4);

/* The checks, and what kind of machine this is. It names no user, host or file of theirs. */
void checkup_print_json(const struct checkup *checkup);

/* The checks that start no guest. */
void checkup_inspect_host(struct checkup *checkup);

/* Those with real guests. Each of hutch's runs gets `flags`. */
void checkup_try_guests(struct checkup *checkup, const struct strings *flags);
