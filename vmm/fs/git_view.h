/* The guest's git has a view of its own of the protected files. */
#pragma once

#include "vmm/fs/shadow.h"

enum {
	GIT_PROCESS_LIMIT = 64
};

struct git_process {
	uint32_t id;
	int64_t seen_ms;
};

struct git_view {
	struct shadows shadows;
	struct git_process processes[GIT_PROCESS_LIMIT];
};

struct request;
typedef int request_handler(struct request *request);

/*
 * The handler for a request that concerns the view, and NULL for any other. It sees each request
 * that is about a node, with its names read, whether or not the server has such a node.
 */
request_handler *git_view_route(struct request *request);
