#include "supervisor/tools/choose.h"

#include <ctype.h>

#include "base/log.h"
#include "policy/tools.h"
#include "supervisor/image_source.h"
#include "supervisor/tools/find.h"
#include "supervisor/tools/kinds.h"
#include "supervisor/tools/root.h"
#include "workspace/project/project.h"

struct choosing {
	const struct policy *policy;
	struct loans *loans;
	struct project project;
	struct strings settled; /* the tools' usual names */
};

static void add_loan(struct loans *loans, const char *path, const char *file)
{
	strings_add(&loans->paths, path);
	strings_add(&loans->files, file);
}

void loans_free(struct loans *loans)
{
	strings_free(&loans->paths);
	strings_free(&loans->files);
	strings_free(&loans->notices);
}

static bool is_about_a_tool(const struct fact *fact)
{
	const char *rest = fact->name;

	while (isalnum((unsigned char)*rest) || (rest > fact->name && *rest && strchr("-_", *rest)))
		rest++;
	return (fact->kind == FACT_PIN || fact->kind == FACT_RANGE) && *fact->name && !*rest;
}

/* A distribution's program seldom runs elsewhere, so it is tried only for being later. */
static bool is_worth_lending(const struct installation *chosen, const struct version *in_image)
{
	AUTO_ROOT root = root_of_program(chosen->path);

	return root.folder || version_compare(&chosen->version, in_image, 1) > 0;
}

static char *explain_lack(const struct installations *all, const char *in_image)
{
	AUTO_FREE char *instead =
		in_image ? xformat(", so the task has the image's %s", in_image) : xstrdup("");

	if (all->unlendable)
		return xformat("and %s has no folder of its own to lend%s; install it with a "
			       "version manager",
			       all->unlendable, instead);
	return xformat("which is not installed%s; install it on the host", instead);
}

static const struct installation *
choose_for_project(struct choosing *choosing, struct installations *all, const struct fact *fact)
{
	const struct tool_kind *kind = tool_kind_find(all->name);
	const struct installation *chosen = installations_choose(all, fact->value);
	const char *in_image = kind && image_is_default(choosing->policy) ? kind->in_image : NULL;
	const struct version version = version_read(in_image ?: "");
	size_t series = kind ? kind->series : 1;

	if (in_image && installations_would_take(all, fact->value, &version) &&
	    (!chosen || !is_worth_lending(chosen, &version)))
		return NULL;
	if (chosen)
		return chosen;
	if (fact->kind == FACT_PIN || series == 0)
		chosen = installations_choose_near(all, fact->value, series);

	AUTO_FREE char *outcome = chosen ? xstrdup("which is not installed, so the nearest is lent")
					 : explain_lack(all, in_image);

	strings_add_format(&choosing->loans->notices, "%s wants %s%s%s, %s", fact->file, all->name,
			   *fact->value ? " " : "", fact->value, outcome);
	return chosen;
}

static const struct fact *find_wish(const struct project *project, const char *name)
{
	FOR_EACH_FACT(fact, project)
	{
		AUTO_FREE char *usual = tool_usual_name(fact->name);

		if (is_about_a_tool(fact) && equal(usual, name))
			return fact;
	}
	return NULL;
}

NORETURN static void explain_absence(struct installations *all, const char *given)
{
	AUTO_FREE char *versions = installations_describe(all);

	if (all->count == 0 && all->unlendable)
		die("--tool %s: %s has no folder of its own, and so cannot be lent; "
		    "install one with a version manager, or use the image's",
		    given, all->unlendable);
	if (all->count == 0 && !all->on_path.path)
		die("--tool %s: it is neither on PATH nor with a version manager; install it, or "
		    "name a folder as ./%s",
		    given, given);
	die("--tool %s: that version is not installed; there is %s", given, versions);
}

/* A name alone gets the project's version, as it would from a shim. */
static void choose_named(struct choosing *choosing, const char *given)
{
	AUTO_FREE char *name = xstrndup(given, strcspn(given, "@"));
	const char *version = given[strlen(name)] ? given + strlen(name) + 1 : NULL;
	AUTO_INSTALLATIONS all = installations_find(&choosing->policy->writable, name, true);
	const struct fact *wish = version ? NULL : find_wish(&choosing->project, all.name);

	if (!strings_add_once(&choosing->settled, all.name))
		return;

	const struct installation *chosen =
		installations_choose(&all, wish ? wish->value : version ?: "");

	if (!chosen && wish && (chosen = installations_choose(&all, "")))
		strings_add_format(&choosing->loans->notices,
				   "%s wants %s %s, which is not installed, so another is lent",
				   wish->file, all.name, wish->value);
	if (!chosen)
		explain_absence(&all, given);
	add_loan(choosing->loans, chosen->path, "");
}

/* A project cannot ask for just any program on PATH, which might be a script with a key in it. */
static void choose_automatically(struct choosing *choosing)
{
	FOR_EACH_FACT(fact, &choosing->project)
	{
		AUTO_FREE char *name = tool_usual_name(fact->name);

		if (!is_about_a_tool(fact) || !strings_add_once(&choosing->settled, name))
			continue;

		AUTO_INSTALLATIONS all =
			installations_find(&choosing->policy->writable, name, tool_kind_find(name));
		const struct installation *chosen = choose_for_project(choosing, &all, fact);

		if (chosen)
			add_loan(choosing->loans, chosen->path, fact->file);
	}
}

struct loans loans_choose(const struct policy *policy, const struct strings *tools)
{
	struct loans loans = {};
	struct choosing choosing = { policy, &loans };
	bool is_automatic = false, reads_project = false;

	for (size_t i = 0; i < tools->count; i++)
		reads_project |= !strpbrk(tools->items[i], "/@");
	if (reads_project)
		choosing.project = project_read(policy->workspace, PROJECT_TOOLS);
	FOR_EACH_FACT(fact, &choosing.project)
	if (fact->kind == FACT_NOTICE)
		strings_add_format(&loans.notices, "%s: %s", fact->file, fact->value);
	/* As with other settings the later wins, so a flag over a file. */
	for (size_t i = tools->count; i-- > 0;) {
		if (equal(tools->items[i], TOOL_AUTO))
			is_automatic = true;
		else if (*tools->items[i] == '/')
			add_loan(&loans, tools->items[i], "");
		else
			choose_named(&choosing, tools->items[i]);
	}
	if (is_automatic)
		choose_automatically(&choosing);
	project_free(&choosing.project);
	strings_free(&choosing.settled);
	return loans;
}
