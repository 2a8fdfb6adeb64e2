/*
 * --devcontainer. The repository chooses the image, so a VM pulls or builds it, under the task's
 * policy. The host, with its logins and its other images, never does. These die on failure.
 */
#pragma once

#include "base/channel.h"
#include "supervisor/boot.h"

/* Opens the image as the create commands leave it, after making it if need be. */
void devcontainer_open_image(struct boot *boot);

/* Queues its variables, after the image's own. */
void devcontainer_describe(const struct boot *boot, struct channel *config);
