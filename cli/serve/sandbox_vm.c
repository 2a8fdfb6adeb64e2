#include "cli/serve/sandbox_vm.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/program.h"
#include "client/vm.h"
#include "policy/options.h"
#include "policy/settings.h"
#include "supervisor/agent/install.h"
#include "supervisor/audit/audit.h"
#include "supervisor/configure.h"
#include "supervisor/image_source.h"

#define HOME_ALIAS "/home/user" /* where E2B's own templates have the home folder */

enum {
	MESSAGE_LIMIT = 900,
	PATIENCE_MS = 90000, /* beyond all of a supervisor's own deadlines */
	USUAL_CPUS = 2,
	USUAL_MEMORY = GIB,
};

/* The supervisor closes its output once the VM is up, or by exiting. */
static bool await_silence(int output_fd, int cancel_fd, struct buffer *tail)
{
	struct pollfd polls[] = { { output_fd, POLLIN }, { cancel_fd, POLLIN } };
	char data[4 * KIB];

	while (poll(polls, ARRAY_SIZE(polls), -1) < 0 || !polls[1].revents) {
		ssize_t size = read(output_fd, data, sizeof(data));

		if (size <= 0)
			return true;
		buffer_append(tail, data, (size_t)size);
		buffer_consume(tail, tail->size - MIN(tail->size, MESSAGE_LIMIT));
	}
	return false;
}

char *sandbox_vm_start(struct sandbox_vm *vm, const json_t *order, int disk_fd, int cancel_fd)
{
	AUTO_JSON *whole = json_deep_copy(order);
	AUTO_FREE char *here = getcwd(NULL, 0);

	json_object_set_new(whole, "folder", json_string(here ?: "/"));

	AUTO_FREE char *text = json_dumps(whole, JSON_COMPACT);
	char *const argv[] = { "/proc/self/exe", "serve", SANDBOX_FLAG, text, NULL };
	AUTO_BUFFER struct buffer tail = {};
	AUTO_STRINGS struct strings lines = {};
	AUTO_CLOSE int output = -1;
	pid_t pid = program_start(&(struct program){ argv, environ, disk_fd, true, true }, &output);

	*vm = (struct sandbox_vm){ pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0) };
	if (vm->process_fd < 0)
		return xformat("cannot start a process: %m");
	if (!await_silence(output, cancel_fd, &tail))
		return xstrdup("it was ended first");

	AUTO_JSON *status = client_status(json_get_text(order, "name"));

	if (status && !*json_get_text(status, "problem")) {
		vm->image_id = xstrdup(json_get_text(status, "image_id"));
		return NULL;
	}
	strings_add_split(&lines, tail.data ?: "", "\n");
	return strings_join(&lines, "; ");
}

/* The kernel reaps it, so its number may be another's by now. */
static bool end_with(const struct sandbox_vm *vm, int number)
{
	return syscall(SYS_pidfd_send_signal, vm->process_fd, number, NULL, 0) < 0 ||
	       poll(&(struct pollfd){ vm->process_fd, POLLIN }, 1, PATIENCE_MS) > 0;
}

void sandbox_vm_end(struct sandbox_vm *vm)
{
	if (!end_with(vm, SIGTERM))
		end_with(vm, SIGKILL);
	close_fd(&vm->process_fd);
	free(vm->image_id);
}

void sandbox_configure(struct boot *boot, const struct strings *options)
{
	static const char *const refused[] = { "copy",	 "detach",  "name",	  "worktree",
					       "report", "publish", "keep-caches" };
	struct policy *policy = &boot->policy;
	AUTO_STRINGS struct strings all = {};
	bool has_workspace = false;

	for (size_t i = 0; i < options->count; i++) {
		has_workspace |= option_value(options->items[i], "workspace") != NULL;
		FOR_EACH(key, refused)
			if (option_value(options->items[i], *key))
				die("--%s is not for a server's sandboxes; leave it out", *key);
	}
	options_add(&all, "no-workspace", has_workspace ? "no" : "yes");
	strings_add_all(&all, options);
	configure(policy, &boot->npm, &all, NULL);
	/* A policy file is for other commands too. */
	policy->publication_count = 0;
	policy->keep_caches = false;
	if (!policy_find_entry(policy, "cpus"))
		policy->cpus = MIN(policy->cpus, USUAL_CPUS);
	if (!policy_find_entry(policy, "memory"))
		policy->memory = MIN(policy->memory, USUAL_MEMORY);
}

/* No preset, list or method, so that each is one rule, and runs nothing on the host. */
static char *add_rules(struct policy *policy, const struct setting *setting, const json_t *rules)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.*:/[]_-";
	const json_t *rule;
	size_t i;

	json_array_foreach(rules, i, rule) {
		const char *text = json_string_value(rule) ?: "";
		char *problem =
			text[strspn(text, allowed)]
				? xformat("'%.300s': write a host, *.DOMAIN or a CIDR", text)
				: policy_apply(policy, setting, text,
					       &(struct origin){ .place = "the request" });

		if (problem)
			return problem;
	}
	return NULL;
}

char *sandbox_narrow(struct policy *policy, const json_t *narrowing)
{
	static const struct setting narrow = {
		"allow-out", 0, "network", "RULE", 0, setting_narrow
	};

	return add_rules(policy, &narrow, json_object_get(narrowing, "allow"))
		       ?: add_rules(policy, setting_nearest(settings, "deny"),
				    json_object_get(narrowing, "deny"));
}

/* It comes after the rules are made, so that @apt does not follow it to further hosts. */
static void open_template(struct boot *boot, const char *name)
{
	AUTO_FREE char *id = name ? store_find(name) : NULL;

	if (name && !id)
		free(image_pull(&boot->policy.writable, name, IMAGE_SIZE_LIMIT, true));
	if (name) {
		boot->policy.image = xstrdup(name);
		boot->policy.devcontainer = false;
	}
	boot_open_images(boot);
}

static void open_again(struct boot *boot, const char *id)
{
	agent_open(boot);
	if (!store_open(id, &boot->image) &&
	    !(store_open(IMAGE_DEFAULT_NAME, &boot->image) && equal(boot->image.id, id)))
		die("its image has gone");
}

int sandbox_main(const char *text)
{
	const json_t *order = json_loads(text, 0, NULL), *option;
	const char *resumes = json_string_value(json_object_get(order, "resumes"));
	struct boot *boot = xalloc(sizeof(*boot));
	struct lent_disk *disk = xalloc(sizeof(*disk));
	AUTO_STRINGS struct strings options = {};
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	size_t i;

	program_invocation_short_name = "hutch";
	prctl(PR_SET_NAME, program_invocation_short_name);
	*disk = (struct lent_disk){ fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 16),
				    resumes ? GUEST_DISK_LASTING : GUEST_DISK_SCRATCH };
	if (!order || disk->fd < 0 || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDOUT_FILENO) < 0 || chdir(json_get_text(order, "folder")) < 0)
		die("cannot become a sandbox's supervisor: %m");
	close_fd(&null);
	audit_inherit_stream((int)json_integer_value(json_object_get(order, "audit")));
	json_array_foreach(json_object_get(order, "options"), i, option)
		strings_add(&options, json_string_value(option) ?: "");
	sandbox_configure(boot, &options);
	insist(sandbox_narrow(&boot->policy, json_object_get(order, "narrowing")));
	boot->policy.quiet = true;
	if (resumes)
		open_again(boot, resumes);
	else
		open_template(boot, json_string_value(json_object_get(order, "image")));
	boot->name = json_get_text(order, "name");
	boot->seed = json_get_text(order, "seed");
	boot->lent_disk = disk;
	boot->home_alias = HOME_ALIAS;
	boot->detaches = true;
	boot_limit_age(boot);
	return boot_run(boot);
}
