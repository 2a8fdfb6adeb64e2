#include "client/names.h"

#include "base/path.h"
#include "client/vm.h"
#include "protocol/vms.h"

#define LIST "'hutch ls' lists them, and 'hutch create' makes one"

/* The ranks are 0 for no match, and more for a better one. */
static size_t rank_by_name(const json_t *vm, const char *given)
{
	const char *name = json_get_text(vm, "name"), *run = json_get_text(vm, "run");

	if (!*given)
		return 0;
	if (equal(name, given) || equal(run, given))
		return 2;
	return after_prefix(name, given) || after_prefix(run, given) ? 1 : 0;
}

static size_t rank_by_folder(const json_t *vm, const char *here)
{
	/* They differ for a task on a worktree. */
	static const char *const keys[] = { "workspace", "project" };
	bool runs = json_object_get(vm, "pid");
	size_t rank = 0;

	FOR_EACH(key, keys) {
		const char *folder = json_get_text(vm, *key);

		if (here && *folder && path_beneath(folder, here))
			rank = MAX(rank, 2 * strlen(folder) + runs);
	}
	return rank;
}

static void list_best(const json_t *candidates, const char *given, struct strings *best)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	const json_t *vm;
	size_t i, top = 1;

	json_array_foreach(candidates, i, vm) {
		size_t rank = given ? rank_by_name(vm, given) : rank_by_folder(vm, here);

		if (rank > top)
			strings_free(best);
		if (rank >= top)
			strings_add_once(best, json_get_text(vm, "name"));
		top = MAX(top, rank);
	}
}

char *names_choose(const json_t *candidates, const char *given, enum names_match match, char **name)
{
	AUTO_STRINGS struct strings best = {};

	list_best(candidates, given, &best);

	AUTO_FREE char *all = strings_join(&best, ", ");

	*name = NULL;
	if (best.count == 0)
		return given ? xformat("there is no VM named %s; " LIST, given)
			     : xstrdup("this folder has no VM; " LIST);
	if (match == NAMES_EXACT && !(given && equal(given, all)))
		return given ? xformat("there is no VM named %s; write the whole name: %s", given,
				       all)
			     : xformat("name the VM; this folder has %s", all);
	if (best.count > 1)
		return given ? xformat("%s is the start of several names; choose from %s", given,
				       all)
			     : xformat("this folder has several VMs; name one of %s", all);
	*name = xstrdup(all);
	return NULL;
}

static char *find_vm(const char *given, enum names_match match, bool only_long_lived, char **name)
{
	AUTO_STRINGS struct strings names = {};
	AUTO_JSON *vms = json_array();

	/* A whole name waits for no other VM's answer. */
	if (only_long_lived)
		vms_list(&names);
	else
		client_list_names(&names);
	*name = given && strings_have(&names, given) ? xstrdup(given) : NULL;
	if (*name)
		return NULL;
	client_list(vms);
	for (size_t i = json_array_size(vms); i-- > 0;)
		if (!strings_have(&names, json_get_text(json_array_get(vms, i), "name")))
			json_array_remove(vms, i);
	return names_choose(vms, given, match, name);
}

char *names_find_vm(const char *given, enum names_match match, char **name)
{
	return find_vm(given, match, false, name);
}

char *names_find_long_lived(const char *given, enum names_match match, char **name)
{
	AUTO_JSON *status = given && !vms_exists(given) ? client_status(given) : NULL;

	*name = NULL;
	return status ? xformat("%s is not a long-lived VM; it ends with its task, or with 'hutch "
				"stop %s'",
				given, given)
		      : find_vm(given, match, true, name);
}
