#include "supervisor/devcontainer.h"

#include "base/digest.h"
#include "base/log.h"
#include "base/text.h"
#include "policy/options.h"
#include "supervisor/guest_config.h"
#include "supervisor/image_source.h"
#include "workspace/project/project.h"
#include "workspace/project/variables.h"

static struct project read_container(const struct policy *policy)
{
	struct project project = project_read(policy->workspace, PROJECT_CONTAINER);
	const struct fact *container = project_find(&project, FACT_CONTAINER, NULL);
	const struct fact *notice = project_find(&project, FACT_NOTICE, NULL);
	const struct fact *fault = notice ?: container;

	if (!container)
		die("--devcontainer: %s has no .devcontainer/devcontainer.json or "
		    ".devcontainer.json; add one, or use --image",
		    policy->workspace);
	if (*container->value)
		die("cannot use %s: %s", fault->file, fault->value);
	return project;
}

static const char *resolve(void *environment, const struct reference *reference)
{
	const struct strings *variables = environment;

	if (!equal(reference->scope, "containerEnv"))
		return NULL;
	/* The guest knows these, with what hutch has added. */
	if (equal(reference->name, "PATH"))
		return "${PATH}";
	if (equal(reference->name, "HOME"))
		return GUEST_HOME;
	for (size_t i = variables->count; i-- > 0;)
		if (option_value(variables->items[i], reference->name))
			return option_value(variables->items[i], reference->name);
	return reference->fallback;
}

/* The image's variables, and then the file's. */
static void list_variables(const struct project *project, const struct image *image,
			   struct strings *variables)
{
	strings_add_all(variables, &image->environment);
	FOR_EACH_FACT(fact, project)
	{
		AUTO_FREE char *value = fact->kind == FACT_VARIABLE
						? variables_expand(fact->value, resolve, variables)
						: NULL;

		if (value)
			strings_add_format(variables, "%s=%s", fact->name, value);
	}
}

void devcontainer_describe(const struct boot *boot, struct channel *config)
{
	AUTO_PROJECT project = read_container(&boot->policy);
	AUTO_STRINGS struct strings variables = {};

	list_variables(&project, &boot->image, &variables);
	for (size_t i = boot->image.environment.count; i < variables.count; i++)
		channel_put_text(config, GUEST_VARIABLE, variables.items[i]);
}

static void say_ignored(const struct project *project, const char *file)
{
	AUTO_STRINGS struct strings names = {};

	FOR_EACH_FACT(fact, project)
	if (fact->kind == FACT_IGNORED)
		strings_add_once(&names, fact->name);

	AUTO_FREE char *list = strings_join(&names, ", ");

	if (names.count > 0)
		say("%s: ignoring %s", file, list);
}

static void make_command(const struct project *project, struct strings *command)
{
	const struct fact *image = project_find(project, FACT_IMAGE, NULL);
	bool builds = project_find(project, FACT_DOCKERFILE, NULL);

	strings_add_split(command, "sh -c", " ");
	strings_add_format(command, "{ %s; } >&2 && exec docker save built",
			   builds ? "docker build --progress=plain -t built \"$@\""
				  : "docker pull -- \"$1\" && docker tag -- \"$1\" built");
	strings_add(command, "hutch");
	if (!builds)
		strings_add(command, image ? image->value : "");
	FOR_EACH_FACT(fact, project)
	if (builds && fact->kind == FACT_BUILD_WORD)
		strings_add(command, fact->value);
}

static void open_base(struct boot *boot, const struct project *project, const char *file)
{
	const struct fact *dockerfile = project_find(project, FACT_DOCKERFILE, NULL);
	struct boot step = { boot->policy, boot->npm };

	make_command(project, &step.command);

	AUTO_FREE char *words = strings_join(&step.command, "\n");
	AUTO_FREE char *inputs = xformat("%s\n%s\n%s", boot->policy.workspace, words,
					 dockerfile ? dockerfile->value : "");
	AUTO_FREE char *digest = digest_text(inputs),
		       *name = xformat(IMAGE_SETUP_PREFIX "%.32s", digest);

	if (store_open(name, &boot->image))
		return;
	if (!policy_has_network(&boot->policy) && !dockerfile)
		die("the image of %s is pulled under the task's rules, and they allow nothing; add "
		    "--allow @containers, or name an image with --image",
		    file);
	if (!boot->policy.quiet)
		say("%s the image of %s once, in a VM of its own, to keep it as %s",
		    dockerfile ? "building" : "pulling", file, name);
	step.policy.docker = step.policy.protection.read_only = true;
	step.policy.devcontainer = step.policy.keep_caches = step.policy.copy = false;
	step.policy.tools = step.policy.local_folders = (struct strings){};
	step.policy.agent.name = NULL;
	store_open(IMAGE_DEFAULT_NAME, &step.image);
	image_make_and_open(&step, name, IMAGE_WHOLE, &boot->image);
}

/*
 * They run as root, as most images expect, but with the task's home folder, so that what they
 * install there is found.
 */
static void write_script(const struct boot *boot, const struct project *project,
			 struct strings *lines)
{
	const struct guest_start user = guest_config_user();
	AUTO_STRINGS struct strings variables = {};

	list_variables(project, &boot->image, &variables);
	strings_add(lines, "#!/bin/sh");
	if (!boot->policy.root)
		strings_add(lines, "export HOME=" GUEST_HOME);
	FOR_EACH_FACT(fact, project)
	{
		if (fact->kind != FACT_COMMAND)
			continue;

		AUTO_FREE char *line = variables_expand(fact->value, resolve, &variables);
		AUTO_FREE char *command = text_quote(line), *key = text_quote(fact->name);

		strings_add_format(lines,
				   "/bin/sh -c %s || { s=$?; echo hutch: %s failed; exit $s; }",
				   command, key);
	}
	strings_add_format(lines, "chown -hR %u:%u " GUEST_HOME " 2>/dev/null || true\n", user.uid,
			   user.gid);
}

void devcontainer_open_image(struct boot *boot)
{
	AUTO_PROJECT project = read_container(&boot->policy);
	const char *file = project_find(&project, FACT_CONTAINER, NULL)->file;
	AUTO_FREE char *title = xformat("the create commands of %s", file);
	AUTO_STRINGS struct strings lines = {};

	if (!boot->policy.quiet)
		say_ignored(&project, file);
	if (boot->policy.image)
		image_open(&boot->policy, &boot->image);
	else
		open_base(boot, &project, file);
	if (!project_find(&project, FACT_COMMAND, NULL))
		return;
	write_script(boot, &project, &lines);

	AUTO_FREE char *script = strings_join(&lines, "\n");

	image_apply_script(boot, title, script, true);
}
