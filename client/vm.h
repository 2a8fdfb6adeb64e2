/* Finding, starting, changing and stopping VMs. client/connection.h says how errors come back. */
#pragma once

#include "client/connection.h"

/*
 * NULL if that VM does not run. If its supervisor cannot be asked, the state is "suspended" or
 * "unreachable", and "problem" says what to do.
 */
json_t *client_status(const char *name);

/* What presence_read gives, for a supervisor of any version. */
json_t *client_find_supervisor(const char *name);

/* The names of the VMs that run, and of the long-lived ones that do not. */
void client_list_names(struct strings *names);

/* Adds the folders that the tasks of a VM with that status write, for policy/trusted.h. */
void client_add_writable(const json_t *status, struct strings *writable);

/* Appends the status of each of those to an array. One may be "unreadable", with a "problem". */
void client_list(json_t *vms);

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
	CLIENT_KILLED,	     /* it did not answer. Its disk has what the guest had synced. */
	CLIENT_LEFT_RUNNING, /* nor could it be killed */
};

/* Any VM, and waits for its end. A long-lived one prints its report on `report_fd`. */
enum client_stop client_stop(const char *name, int report_fd);

/* With the lists `options` and `removals`. All is checked before anything is changed. */
char *client_update(const char *name, struct control_request *changes,
		    const struct client_listener *listener);

/* The policy in force in a VM that runs, as describe_policy gives it. */
char *client_policy(const char *name, json_t **description);
