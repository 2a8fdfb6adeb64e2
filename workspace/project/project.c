#include "workspace/project/project.h"

#include "base/log.h"
#include "base/path.h"
#include "protocol/children.h"
#include "workspace/git/repository.h"
#include "workspace/host_tools.h"
#include "workspace/project/reading.h"

static void split_facts(struct project *project)
{
	const char *parts[4];
	size_t count = 0;

	project->facts = xresize(NULL, PROJECT_FACT_LIMIT, sizeof(*project->facts));
	FOR_EACH_RECORD(record, &project->text) {
		parts[count++] = record;
		if (count < ARRAY_SIZE(parts))
			continue;
		count = 0;

		unsigned kind = (unsigned)(*parts[0] - 'a');

		if (kind < FACT_KIND_COUNT && project->count < PROJECT_FACT_LIMIT)
			project->facts[project->count++] =
				(struct fact){ kind, parts[1], parts[2], parts[3] };
	}
}

struct project project_read(const char *workspace, unsigned topics)
{
	AUTO_REPOSITORY repository = repository_find(workspace, NULL);
	struct project_settings settings = { .topics = topics };
	struct spawn spawn = child_prepare(CHILD_PROJECT, &settings, sizeof(settings));
	struct project project = {};

	host_tools_adopt_owner(workspace, &spawn);
	settings.uid = spawn.other_uid;
	settings.gid = spawn.other_gid;
	path_store(settings.workspace, workspace);
	path_store(settings.top, repository.top ?: workspace);
	if (!spawn_to_end(&spawn, &project.text))
		die("cannot read the project's files in %s: %.300s", workspace,
		    project.text.data ?: "");
	split_facts(&project);
	return project;
}

void project_free(struct project *project)
{
	free(project->facts);
	buffer_free(&project->text);
}

const struct fact *project_find(const struct project *project, enum fact_kind kind,
				const char *name)
{
	FOR_EACH_FACT(fact, project)
	if (fact->kind == kind && (!name || equal(fact->name, name)))
		return fact;
	return NULL;
}
