/* --copy: giving a VM its attempt, and keeping that for as long as it holds work. */
#pragma once

#include "policy/sharing.h"
#include "protocol/attempts.h"
#include "supervisor/boot.h"
#include "workspace/diff/summary.h"

/*
 * Before the first boot or step on the way. Under --copy it sets policy.name, to `vm` if that is
 * not NULL and else to a new name if none was given. Dies on a mistake.
 */
void attempt_settle_name(struct policy *policy, const char *vm);

/* Fills the attempt or takes it up again, and puts it in the place of the shares; or dies. */
void attempt_begin(struct attempt *attempt, const struct policy *policy, struct sharing *sharing);

/* Closes it. If it holds work it says what to do with that, and otherwise it may remove it. */
void attempt_end(struct attempt *attempt, const struct boot *boot, const struct summary *summary);

/* For a new long-lived VM, whose attempt is of the moment when it was created. */
void attempt_create(const struct policy *policy);

/* Removes an attempt that is not in use, if it holds no work; with `dry` it only finds that out. */
bool attempt_remove_if_unchanged(const char *name, bool dry);

/* Says that it stays, and how to deal with it, if there is such an attempt. */
void attempt_mention_kept(const char *name);
