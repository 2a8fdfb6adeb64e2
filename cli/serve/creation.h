/* Checking a request for a new sandbox against the server's policy. These answer if they fail. */
#pragma once

#include "cli/serve/call.h"
#include "cli/serve/sandboxes.h"

#define CREATION_NO_MEMORY "hutch keeps only a paused sandbox's disk; leave keepMemory out"

bool creation_read(struct call *call, json_t *body, struct sandbox_request *request);
void creation_free(struct sandbox_request *request);

bool creation_read_timeout(struct call *call, const json_t *body, uint64_t *timeout_ms);

/* Whether that is missing, or is an object of texts that can be a program's variables. */
bool creation_check_variables(struct call *call, json_t *variables);
