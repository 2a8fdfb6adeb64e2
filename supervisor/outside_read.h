/* The host's side of hutch-read: one outside file, once, after the user's yes. */
#pragma once

#include "policy/policy.h"

/* Serves one request, and blocks. The question and the reports go to `report_fd`. */
void outside_read_serve(const struct policy *policy, const struct sharing *sharing, int guest_fd,
			int report_fd);
