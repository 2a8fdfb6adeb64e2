/* Finding, starting, changing and stopping VMs. client/connection.h says how errors come back. */
#pragma once

#include "client/connection.h"

/* NULL if that VM does not run. */
json_t *client_status(const char *name);

/* Adds the folders that the tasks of a VM with that status write, for policy/trusted.h. */
void client_add_writable(const json_t *status, struct strings *writable);

/* Appends the status of every VM, the long-lived ones that are stopped too, to an array. */
char *client_list(json_t *vms);

/* Whether a VM of that name runs, or could be started. */
char *client_find_vm(const char *name);

/*
 * Starts a long-lived VM if need be, and gives the status of that or any other VM once it runs.
 * What its supervisor prints on the way up goes to `messages_fd`.
 */
char *client_reach(const char *name, int messages_fd, json_t **status);

/* The same, for a long-lived VM whose vms_lock the caller has. */
char *client_start(const char *name, int messages_fd, json_t **status);

enum client_stop {
	CLIENT_WAS_NOT_RUNNING,
	CLIENT_STOPPED,
	CLIENT_KILLED, /* it did not answer. Its disk has what the guest had synced. */
};

/* Any VM, and waits for its end. A long-lived one prints its report on `report_fd`. */
enum client_stop client_stop(const char *name, int report_fd);

/* With the lists `options` and `removals`. All is checked before anything is changed. */
char *client_update(const char *name, struct control_request *changes,
		    const struct client_listener *listener);
