/* Which VM the user means. client/connection.h says how errors come back. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

enum names_match {
	NAMES_GUESS,
	NAMES_EXACT, /* for what ends or destroys something. A guess is only offered. */
};

/*
 * Gives the name, to be freed, of the one candidate that `given` means: by its whole name, or by
 * the start of its name or its run's. If `given` is NULL, it is the one with the nearest workspace
 * around the current folder, and there one that runs comes first. Several are listed in the error.
 *
 * `candidates` is an array of objects as client_list makes them. Only "name" must be there.
 */
char *names_choose(const json_t *candidates, const char *given, enum names_match match,
		   char **name);

/* The same, among the VMs that run and the long-lived ones that do not. */
char *names_find_vm(const char *given, enum names_match match, char **name);

/* And among the long-lived ones alone. */
char *names_find_long_lived(const char *given, enum names_match match, char **name);
