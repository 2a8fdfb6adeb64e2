/* Deciding what of the host the guest sees. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

/* Fills in all of `sharing` but the hooks path, and tells guest-init where each share goes. */
void shares_plan(const struct policy *policy, struct sharing *sharing, struct channel *config);

/* In its place, for a VM that gets an empty, read-only folder for a workspace. */
void shares_plan_none(struct sharing *sharing, struct channel *config);

/* Dies if the share would show what deny-read covers, or a secret's file. */
void shares_check_denials(const struct policy *policy, const struct share *share);
