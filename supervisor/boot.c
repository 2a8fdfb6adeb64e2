#include "supervisor/boot.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "images/caches.h"
#include "images/scratch.h"
#include "policy/trusted.h"
#include "supervisor/agent/install.h"
#include "supervisor/agent/mounts.h"
#include "supervisor/attempt.h"
#include "supervisor/audit/describe.h"
#include "supervisor/devcontainer.h"
#include "supervisor/guest_git.h"
#include "supervisor/image_source.h"
#include "supervisor/shares.h"
#include "supervisor/ssh/filter.h"
#include "supervisor/supervisor.h"
#include "workspace/git/worktree.h"

static void warn(const struct policy *policy)
{
	AUTO_STRINGS struct strings warnings = {};

	describe_warnings(policy, &warnings);
	for (size_t i = 0; i < warnings.count && !policy->quiet; i++)
		say("%s", warnings.items[i]);
}

static void open_disk(const struct boot *boot, struct launch_media *media)
{
	const struct policy *policy = &boot->policy;

	media->disk_fd = -1;
	if (boot->lent_disk && !boot->is_step) {
		media->disk_fd = boot->lent_disk->fd;
		media->disk = boot->lent_disk->kind;
		return;
	}
	if (boot->disk)
		media->disk_fd = scratch_open_lasting(boot->disk);
	else if (policy->keep_caches)
		media->disk_fd = caches_open(policy->workspace, &policy->writable, policy->disk,
					     policy->reset_every_ms);
	if (media->disk_fd >= 0)
		media->disk = boot->disk ? GUEST_DISK_LASTING : GUEST_DISK_CACHES;
	else if (policy->keep_caches && !policy->quiet)
		say("another task has this project's caches, so this one goes without");
}

static void open_recorder(struct dispatch *dispatch, const struct boot *boot, const char *project)
{
	AUTO_FREE char *command = strings_join(&boot->command, " ");

	recorder_init(&dispatch->recorder, dispatch->sharing, project, dispatch->audit.run,
		      boot->name, boot->policy.undo_limit);
	recorder_begin_task(&dispatch->recorder, 0, command);
	if (boot->policy.copy)
		recorder_keep_for_good(&dispatch->recorder,
				       attempts_path(boot->policy.name, ATTEMPT_POINTS));
}

void boot_open_bases(struct boot *boot)
{
	agent_open(boot);
	if (boot->policy.devcontainer)
		devcontainer_open_image(boot);
	else
		image_open(&boot->policy, &boot->image);
}

void boot_open_images(struct boot *boot)
{
	attempt_settle_name(&boot->policy, NULL);
	boot_open_bases(boot);
	if (!boot->policy.setup)
		return;

	AUTO_BUFFER struct buffer script = {};

	boot_read_script(&boot->policy, &script);
	image_apply_script(boot, boot->policy.setup, script.data, boot->policy.root);
}

/* Decides all that the guest is to be given. A check that belongs to a setting goes in here. */
static void plan(struct supervisor *supervisor, const char *project, struct worktree *worktree,
		 struct attempt *attempt)
{
	struct boot *boot = supervisor->boot;
	struct policy *policy = &boot->policy;
	struct sharing *sharing = &supervisor->sharing;
	struct guest_config *config = &supervisor->config;

	ssh_grant_prepare(&supervisor->dispatch.services.ssh, policy, &config->messages);
	if (policy->worktree && policy->is_dry) {
		worktree_check(worktree, policy);
	} else if (policy->worktree) {
		worktree_begin(worktree, policy);
		supervisor->worktree = worktree->own.top;
		guest_git_show_branch(&config->messages, worktree);
	}
	if (boot->installs)
		shares_plan_none(sharing, &config->messages);
	else
		shares_plan(policy, sharing, &config->messages);
	if (policy->copy && !policy->is_dry)
		attempt_begin(attempt, policy, sharing);
	agent_mounts_plan(boot, project, sharing, &config->messages);
	secrets_prepare(policy, &boot->command, boot->seed);
	guest_config_describe(config, boot, sharing);
}

void boot_limit_age(struct boot *boot)
{
	if (boot->policy.reset_every_ms)
		boot->reset_at = time(NULL) + (time_t)((boot->policy.reset_every_ms + 999) / 1000);
}

void boot_check(struct boot *boot)
{
	struct supervisor *supervisor = xalloc(sizeof(*supervisor));
	struct policy *policy = &boot->policy;
	bool quiet = policy->quiet;

	supervisor->boot = boot;
	/* It would speak of what it is about to make. */
	policy->is_dry = policy->quiet = true;
	boot_open_images(boot);
	policy->quiet = quiet;
	plan(supervisor, policy->workspace, &(struct worktree){}, NULL);
	audit_check(policy);
	launch_check(policy);
}

int boot_run(struct boot *boot)
{
	/* Never freed: threads that use it may outlive this call. */
	struct supervisor *supervisor = xalloc(sizeof(*supervisor));
	struct launch_media media = { .image = &boot->image };
	struct policy *policy = &boot->policy;
	struct sharing *sharing = &supervisor->sharing;
	struct guest_config *config = &supervisor->config;
	struct dispatch *dispatch = &supervisor->dispatch;
	AUTO_FREE char *project = xstrdup(policy->workspace);
	struct worktree worktree;
	struct attempt attempt;

	supervisor->boot = boot;
	supervisor->project = project;
	dispatch->sharing = sharing;
	warn(policy);
	open_disk(boot, &media);
	plan(supervisor, project, &worktree, &attempt);
	audit_open(&dispatch->audit, policy, boot->name, &boot->command);
	open_recorder(dispatch, boot, project);
	services_open(&dispatch->services, &dispatch->audit, sharing);
	stdio_block_signals();
	launch_vm(&supervisor->launch, policy, sharing, &config->trust.authorities, &media);
	if (dispatch->services.ssh.socket)
		supervisor->launch.children[CHILD_SSH] =
			ssh_filter_start(&dispatch->services.ssh, &dispatch->services.ssh_link_fd);
	prctl(PR_SET_DUMPABLE, policy->secret_count == 0);

	int status = supervisor_run(supervisor);

	if (policy->worktree)
		worktree_end(&worktree, policy);
	if (policy->copy)
		attempt_end(&attempt, boot, &supervisor->summary);
	else if (!policy->quiet)
		summary_print(&supervisor->summary);
	return status;
}

int boot_run_step(struct boot *boot, int output_fd, uint64_t size_limit)
{
	/* The limit holds for the disk's file too. */
	const struct rlimit size = { MAX(size_limit, boot->policy.disk),
				     MAX(size_limit, boot->policy.disk) };
	pid_t pid = fork();
	int status;

	if (pid < 0)
		die("cannot start a process: %m");
	if (pid > 0 && boot->installs && !boot->policy.quiet)
		agent_show_progress(boot->installs, pid, output_fd);
	if (pid > 0)
		return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status)
									    : EXIT_HUTCH;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
	    dup2(output_fd, STDOUT_FILENO) < 0)
		die("cannot start a process: %m");
	if (size_limit)
		setrlimit(RLIMIT_FSIZE, &size);
	boot->is_step = true;
	boot->policy.publication_count = 0;
	boot->policy.worktree = boot->policy.report_file = NULL;
	_exit(boot_run(boot));
}

void boot_read_script(const struct policy *policy, struct buffer *script)
{
	AUTO_BUFFER struct buffer content = {};

	if (path_escapes(&policy->writable, policy->setup))
		die("the set-up script %s leads out of the workspace by a symlink in it; name its "
		    "real path",
		    policy->setup);
	if (!read_plain_file(policy->setup, MIB, &content))
		die("cannot read the set-up script %s: %s", policy->setup,
		    errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno));
	if (strlen(content.data) != content.size)
		die("the set-up script %s has NUL bytes; save it as UTF-8 text", policy->setup);
	buffer_append(script, "", 0);
	/* No shell takes a byte order mark, or the line ends of Windows. */
	for (const char *c = after_prefix(content.data, "\xef\xbb\xbf") ?: content.data; *c; c++)
		buffer_append(script, c, !after_prefix(c, "\r\n"));
}
