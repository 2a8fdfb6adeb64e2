#include "supervisor/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "images/builtin.h"
#include "images/scratch.h"
#include "net/net.h"
#include "policy/limits.h"
#include "policy/trusted.h"
#include "supervisor/guest_config.h"
#include "supervisor/kvm_advice.h"
#include "vmm/machine.h"
#include "workspace/review.h"

/*
 * The CPU is asked, and not /dev/kvm: some cloud machines have the device without the hardware,
 * backed by a software hypervisor that is not safe to use.
 */
static bool uses_kvm(const struct policy *policy)
{
	bool capable = machine_has_virtualization();
	const struct entry *ban = limits_find_ban(policy, "emulated");

	if (ban && !capable)
		die(ARCH_LACKS_KVM ", and the administrator forbids the "
				   "emulated engine, at %s",
		    ban->place);

	if (policy->engine == ENGINE_KVM && !capable)
		die("the kvm engine needs hardware virtualization, and " ARCH_LACKS_KVM
		    "; turn it on in the firmware or the outer hypervisor, or use --engine "
		    "emulated");
	return capable && policy->engine != ENGINE_EMULATED;
}

NORETURN static void explain_kvm_failure(void)
{
	int error = errno;

	die("cannot open /dev/kvm: %s; %s; or use --engine emulated", strerror(error),
	    kvm_advise("/dev/kvm", error));
}

/* Returns /dev/kvm, or -1 for the emulated engine. */
static int choose_engine(const struct policy *policy)
{
	if (!uses_kvm(policy))
		return -1;

	int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);

	if (fd < 0)
		explain_kvm_failure();
	return fd;
}

static char *find_qemu(const struct policy *policy)
{
	char *program = program_find(&policy->writable, ARCH_QEMU_PROGRAM);

	if (!program)
		die("the emulated engine needs " ARCH_QEMU_PROGRAM "; install " ARCH_QEMU_PACKAGE);
	return program;
}

void launch_check(const struct policy *policy)
{
	AUTO_FREE struct gateway_terms *terms = xalloc(sizeof(*terms));

	if (!uses_kvm(policy))
		free(find_qemu(policy));
	else if (access("/dev/kvm", R_OK | W_OK) < 0)
		explain_kvm_failure();
	if (policy_has_network(policy))
		insist(proxies_read(policy->proxy, &terms->proxies));
}

/* Makes a socket pair, gives one end to the child as `*theirs`, and returns the other. */
static int connect_child(struct spawn *spawn, int type, int *theirs)
{
	int pair[2];

	make_socket_pair(type, pair);
	*theirs = spawn_give(spawn, pair[0]);
	return pair[1];
}

static char *open_terms(const struct policy *policy, const struct buffer *authorities, int *fd)
{
	const char *pem = authorities->data ?: "";
	const char *formats = policy->agent.formats ?: "{}";
	size_t size = sizeof(struct gateway_terms) + strlen(pem) + 1 + strlen(formats) + 1;
	AUTO_FREE struct gateway_terms *terms = xalloc(size);
	char *problem = proxies_read(policy->proxy, &terms->proxies);

	if (problem)
		return problem;
	terms->send_limit = policy->send_limit;
	memcpy(terms->resolvers, policy->resolvers, sizeof(terms->resolvers));
	terms->resolver_count = policy->resolver_count;
	FOR_EACH_SECRET(secret, policy)
		terms->secrets[secret - policy->secrets] = secret->terms;
	stpcpy(stpcpy(terms->authorities, pem) + 1, formats);
	*fd = open_sealed_file("terms", terms, size);
	return *fd < 0 ? xformat("cannot start the gateway: %m") : NULL;
}

/* They become the child's settings, for the caller to complete and to free. */
static struct net_settings *give_rules(struct spawn *spawn, const struct policy *policy)
{
	size_t rules_size = policy->rules.count * sizeof(struct rule);
	struct net_settings *net = xalloc(sizeof(*net) + rules_size);

	net->ask = policy->ask;
	net->rule_count = policy->rules.count;
	if (rules_size > 0)
		memcpy(net->rules, policy->rules.items, rules_size);
	spawn->settings = net;
	spawn->settings_size = sizeof(*net) + rules_size;
	return net;
}

/* It gets a copy of its link, so that another attempt can follow one that fails. */
char *launch_gateway(struct launch *launch, const struct policy *policy,
		     const struct buffer *authorities, struct child *child)
{
	struct spawn gateway = child_prepare(CHILD_GATEWAY, NULL, 0);
	AUTO_FREE struct net_settings *net = give_rules(&gateway, policy);
	AUTO_CLOSE int terms = -1;
	char *problem = open_terms(policy, authorities, &terms);
	int link = problem ? -1 : fcntl(launch->gateway_fd, F_DUPFD_CLOEXEC, 0);

	if (link < 0)
		return problem ?: xformat("cannot start the gateway: %m");
	net->link_fd = spawn_give(&gateway, link);
	net->terms_fd = spawn_give(&gateway, take_fd(&terms));
	if (!spawn_try(&gateway, child))
		return xformat("cannot start the gateway: %m");
	close_fd(&launch->gateway_fd);
	return NULL;
}

/* With nothing allowed, no process has a network. */
static void launch_network(struct launch *launch, const struct policy *policy,
			   const struct buffer *authorities, int frames_fd)
{
	struct spawn stack = child_prepare(CHILD_STACK, NULL, 0);
	AUTO_FREE struct net_settings *net = give_rules(&stack, policy);

	net->frames_fd = spawn_give(&stack, frames_fd);
	launch->gateway_fd = connect_child(&stack, SOCK_SEQPACKET, &net->link_fd);
	if (policy_has_network(policy))
		insist(launch_gateway(launch, policy, authorities,
				      &launch->children[CHILD_GATEWAY]));
	launch->children[CHILD_STACK] = spawn_child(&stack);
}

static void connect_machine(struct launch *launch, struct spawn *engine, struct machine *machine)
{
	if (!launch->snapshot.is_restored)
		machine->initramfs_fd = spawn_give(engine, builtin_open_initramfs());
	launch->console_fd = connect_child(engine, SOCK_STREAM, &machine->console_fd);
}

static void launch_qemu(struct launch *launch, const struct policy *policy, struct spawn *vm,
			struct vm_settings *vm_settings)
{
	AUTO_FREE char *program = find_qemu(policy);
	struct qemu_settings qemu_settings = { .machine = vm_settings->machine };
	struct spawn qemu = child_prepare(CHILD_QEMU, &qemu_settings, sizeof(qemu_settings));

	if (!policy->quiet)
		say("emulated engine: it is slow, and its boundary is the jail, not a hypervisor");
	path_store(qemu_settings.program, program);
	connect_machine(launch, &qemu, &qemu_settings.machine);
	for (size_t i = 0; i < DEVICE_CONSOLE; i++)
		vm_settings->vhost_fds[i] = spawn_give(
			vm, connect_child(&qemu, SOCK_STREAM, &qemu_settings.vhost_fds[i]));
	launch->children[CHILD_QEMU] = spawn_child(&qemu);
}

static void launch_review(struct launch *launch, const struct sharing *sharing, int sharing_fd,
			  int notes_fd)
{
	struct review_settings review = {};
	struct spawn spawn = child_prepare(CHILD_REVIEW, &review, sizeof(review));

	review.sharing_fd = spawn_give(&spawn, sharing_fd);
	review.notes_fd = spawn_give(&spawn, notes_fd);
	spawn.other_uid = sharing->owner_uid;
	spawn.other_gid = sharing->owner_gid;
	launch->children[CHILD_REVIEW] = spawn_child(&spawn);
}

static int give_copy(struct spawn *spawn, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		die("cannot start %s: %m; check the limit on open files, 'ulimit -n'", spawn->name);
	return spawn_give(spawn, copy);
}

static int give_disk(struct spawn *vm, const struct policy *policy,
		     const struct launch_media *media, enum snapshot_use snapshot)
{
	int fd = media->disk_fd >= 0 ? give_copy(vm, media->disk_fd)
				     : spawn_give(vm, scratch_open());

	if (media->disk != GUEST_DISK_SCRATCH)
		return fd;
	scratch_clear(fd, policy->disk);
	if (snapshot != SNAPSHOT_RESTORE)
		scratch_format(&policy->writable, fd);
	return fd;
}

static uint64_t size_of_disk(const struct policy *policy, const struct launch_media *media)
{
	return media->disk == GUEST_DISK_SCRATCH ? policy->disk
						 : (uint64_t)lseek(media->disk_fd, 0, SEEK_END);
}

static void add_images(struct vm_settings *settings, const struct image *image)
{
	for (size_t i = 0; i < image->files.count; i++) {
		struct stat status;

		if (stat(image->files.items[i], &status) < 0)
			die("cannot read %s: %m; remove that image, and get it again",
			    image->files.items[i]);
		path_store(settings->images[i], image->files.items[i]);
		settings->machine.boot.image_sectors[i] = (uint64_t)status.st_size / S_BLKSIZE;
	}
}

/*
 * The vm process goes first. Newer kernels take some 20 ms to make an Intel guest's first vCPU,
 * and the others start meanwhile.
 */
static void launch_all(struct launch *launch, const struct policy *policy,
		       const struct sharing *sharing, const struct buffer *authorities,
		       const struct launch_media *media)
{
	AUTO_FREE char *kernel = builtin_kernel(), *clock_source = machine_clock_source();
	struct vm_settings vm_settings = {
		.kvm_fd = choose_engine(policy),
		.machine = { policy->cpus,
			     policy->memory,
			     equal(clock_source, "tsc"),
			     { media->disk, guest_config_user().uid, guest_config_user().gid } },
		.keeps_undo = !policy->no_undo || policy->copy,
		.cache_ms = policy->stat_cache_ms,
	};
	struct spawn vm = child_prepare(CHILD_VM, &vm_settings, sizeof(vm_settings));

	vm.other_uid = sharing->owner_uid;
	vm.other_gid = sharing->owner_gid;
	*launch = (struct launch){ .has_kvm = vm_settings.kvm_fd >= 0,
				   .snapshot = { .new_fd = -1,
						 .has_failed = launch->snapshot.has_failed } };
	path_store(vm_settings.machine.kernel, kernel);
	add_images(&vm_settings, media->image);
	if (vm_settings.kvm_fd < 0) {
		launch_qemu(launch, policy, &vm, &vm_settings);
	} else {
		spawn_give(&vm, vm_settings.kvm_fd);
		snapshot_choose(&launch->snapshot, policy, size_of_disk(policy, media), &vm,
				&vm_settings);
		connect_machine(launch, &vm, &vm_settings.machine);
	}

	int sharing_fd = make_sealed_file("shares", sharing, sizeof(*sharing));
	int notes_fd = connect_child(&vm, SOCK_STREAM, &vm_settings.review_fd);
	int frames_fd = connect_child(&vm, SOCK_SEQPACKET, &vm_settings.frames_fd);

	vm_settings.sharing_fd = give_copy(&vm, sharing_fd);
	vm_settings.scratch_fd = give_disk(&vm, policy, media, vm_settings.snapshot);
	for (size_t i = 0; i < GUEST_PORT_COUNT; i++)
		launch->streams[i] = connect_child(&vm, SOCK_STREAM, &vm_settings.stream_fds[i]);
	launch->link_fd = connect_child(&vm, SOCK_SEQPACKET, &vm_settings.link_fd);
	set_nonblocking(launch->link_fd);
	launch->children[CHILD_VM] = spawn_child(&vm);
	launch_review(launch, sharing, sharing_fd, notes_fd);
	launch_network(launch, policy, authorities, frames_fd);
}

static void undo(struct launch *launch)
{
	FOR_EACH(child, launch->children) {
		if (!child->pid)
			continue;
		kill(child->pid, SIGKILL);
		waitpid(child->pid, NULL, 0);
		close(child->output_fd);
		close(child->report_fd);
	}
	FOR_EACH(stream, launch->streams)
		close(*stream);
	close(launch->link_fd);
	close(launch->console_fd);
	close_fd(&launch->gateway_fd);
}

void launch_vm(struct launch *launch, const struct policy *policy, const struct sharing *sharing,
	       const struct buffer *authorities, const struct launch_media *media)
{
	*launch = (struct launch){};
	launch_all(launch, policy, sharing, authorities, media);
	if (launch->snapshot.is_restored &&
	    snapshot_has_failed(launch->streams[GUEST_PORT_CONTROL], policy->boot_timeout_ms)) {
		snapshot_discard(&launch->snapshot, policy->quiet);
		undo(launch);
		launch_all(launch, policy, sharing, authorities, media);
	}
	if (media->disk_fd >= 0)
		close(media->disk_fd);
}
