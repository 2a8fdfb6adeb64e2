#include "supervisor/image_source.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "base/thread.h"
#include "images/unpack.h"
#include "policy/trusted.h"
#include "policy/units.h"
#include "protocol/children.h"
#include "protocol/task/streams.h"
#include "workspace/host_tools.h"

enum {
	TICK_MS = 100,
	PROGRESS_MS = 3000,
};

struct unpacker_settings {
	char folder[PATH_MAX];
	int archive_fd;
	bool is_layer;
	uint64_t size_limit;
};

void unpacker_main(void)
{
	const struct unpacker_settings *settings = spawn_read_settings(sizeof(*settings));
	struct host_tools tools = {};

	signal(SIGPIPE, SIG_IGN);
	host_tools_add(&tools, settings->folder, JAIL_WRITE);
	host_tools_enter(&tools, 0, 0);
	if (chdir(settings->folder) < 0)
		die("cannot enter %s: %m", settings->folder);
	(settings->is_layer ? unpack_layer : unpack_image)(settings->archive_fd,
							   settings->size_limit);
	_exit(EXIT_SUCCESS);
}

NORETURN static void give_up(const char *work, const char *title, const char *reason)
{
	disk_remove(work);
	die("cannot make an image of %s: %.600s", title, reason);
}

static void unpack(const char *work, const char *title, struct unpacker_settings settings)
{
	AUTO_FREE char *real = path_real(work);
	struct spawn spawn = child_prepare(CHILD_UNPACKER, &settings, sizeof(settings));
	AUTO_BUFFER struct buffer output = {};
	AUTO_STRINGS struct strings lines = {};

	path_store(settings.folder, real ?: work);
	if (settings.archive_fd >= 0)
		spawn_give(&spawn, settings.archive_fd);
	if (spawn_to_end(&spawn, &output))
		return;
	strings_add_split(&lines, output.data ?: "", "\n");
	give_up(work, title,
		lines.count ? after_prefix(lines.items[0], "hutch-unpacker: ") ?: lines.items[0]
			    : "unpacking it failed");
}

/* As with Docker, a registry on this host may do without TLS. */
static bool is_on_loopback(const char *reference)
{
	AUTO_FREE char *host = xstrndup(reference, strcspn(reference, ":/"));
	struct in6_addr address;

	return strchr(reference, '/') &&
	       (equal(host, "localhost") ||
		(after_prefix(host, "127.") && address_parse(host, &address)));
}

/* skopeo takes a tag or a digest. As with Docker, the digest decides where there are both. */
static char *skopeo_source(const char *name)
{
	const char *digest = strchrnul(name, '@'), *tag = strchr(path_last_name(name), ':');
	const char *end = *digest && tag && tag < digest ? tag : digest;

	return xformat("docker://%.*s%s", (int)(end - name), name, digest);
}

static void *relay_output(void *fd)
{
	streams_copy(*(int *)fd, STDERR_FILENO);
	return NULL;
}

/*
 * skopeo shows its own progress only on a terminal, where a registry's words would go unfiltered.
 */
static const char *await_skopeo(pid_t pid, const char *work, uint64_t size_limit, bool quiet)
{
	int status;

	for (unsigned ticks = 1; waitpid(pid, &status, WNOHANG) == 0; ticks++) {
		uint64_t bytes = disk_usage(work);
		AUTO_FREE char *size = units_format_size(bytes);

		if (bytes > size_limit) {
			kill(pid, SIGKILL);
			waitpid(pid, NULL, 0);
			return "its layers are larger than the limit; raise --max-size";
		}
		if (!quiet && ticks % (PROGRESS_MS / TICK_MS) == 0)
			say("%s so far", size);
		poll(NULL, 0, TICK_MS);
	}
	return status == 0 ? NULL
			   : "skopeo could not pull it; check the name, and 'skopeo login' for a "
			     "private one";
}

static void run_skopeo(const struct strings *writable, const char *name, const char *work,
		       uint64_t size_limit, bool quiet)
{
	AUTO_FREE char *skopeo = program_find(writable, "skopeo"), *source = skopeo_source(name);
	AUTO_STRINGS struct strings command = {}, environment = {};
	int output;

	if (!skopeo)
		give_up(work, name, "pulling needs skopeo; install it");
	strings_add(&command, skopeo);
	strings_add_split(&command, "copy --retry-times=2", " ");
	if (quiet)
		strings_add(&command, "--quiet");
	if (is_on_loopback(name))
		strings_add(&command, "--src-tls-verify=false");
	strings_add(&command, source);
	strings_add_format(&command, "dir:%s/" UNPACK_PULLED_NAME, work);
	environment_copy_trusted(writable, &environment);

	pid_t pid = program_start(&(struct program){ command.items, environment.items, -1, true },
				  &output);

	if (pid < 0)
		give_up(work, name, strerror(errno));

	pthread_t relay = thread_start_joinable(relay_output, &output);
	const char *failure = await_skopeo(pid, work, size_limit, quiet);

	pthread_join(relay, NULL);
	close(output);
	if (failure)
		give_up(work, name, failure);
}

char *image_pull(const struct strings *writable, const char *reference, uint64_t size_limit,
		 bool quiet)
{
	AUTO_FREE char *name = store_full_name(reference), *work = store_begin();

	if (!quiet)
		say("pulling %s", name);
	run_skopeo(writable, name, work, size_limit, quiet);
	if (!quiet)
		say("unpacking %s", name);
	unpack(work, name,
	       (struct unpacker_settings){ .archive_fd = -1, .size_limit = size_limit });
	return store_commit(work, name);
}

char *image_import(int archive_fd, const char *title, char **name, const char *fallback,
		   uint64_t size_limit)
{
	AUTO_FREE char *work = store_begin(), *path = xformat("%s/" UNPACK_TAG_NAME, work);
	AUTO_BUFFER struct buffer tag = {};
	struct image image;

	unpack(work, title,
	       (struct unpacker_settings){ .archive_fd = archive_fd, .size_limit = size_limit });
	store_load(work, &image);
	read_plain_file(path, KIB, &tag);

	bool claimed = !*name && tag.size > 0;
	char *id = store_commit(work, NULL);

	*name = store_full_name(claimed ? tag.data : *name ?: fallback);

	AUTO_FREE char *holder = claimed ? store_find(*name) : NULL;

	/* A stranger's archive must not take the place of an image that the user relies on. */
	if (claimed && (after_prefix(*name, IMAGE_SETUP_PREFIX) ||
			after_prefix(*name, IMAGE_AGENT_PREFIX) || (holder && !equal(holder, id))))
		die("%s calls its image %s, which is taken; to replace that, give the name after "
		    "the file",
		    title, *name);
	store_name(id, *name);
	return id;
}

char *image_make(struct boot *boot, const char *name, enum image_output output)
{
	AUTO_FREE char *work = store_begin(), *path = xformat("%s/archive", work);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		give_up(work, name, strerror(errno));

	int status = boot_run_step(boot, fd, IMAGE_SIZE_LIMIT);
	AUTO_FREE char *failure = xformat("its VM ended with status %d", status);

	if (status != 0)
		give_up(work, name, failure);
	unpack(work, name,
	       (struct unpacker_settings){ "", fd, output == IMAGE_LAYER, IMAGE_SIZE_LIMIT });
	return output == IMAGE_LAYER ? store_commit_layer(work, &boot->image, name)
				     : store_commit(work, name);
}

void image_make_and_open(struct boot *boot, const char *name, enum image_output output,
			 struct image *image)
{
	AUTO_FREE char *id =
		boot->policy.is_dry ? xstrdup(IMAGE_DEFAULT_NAME) : image_make(boot, name, output);

	if (!store_open(id, image))
		die("%s was removed as soon as it was made; try again", name);
}

bool image_is_default(const struct policy *policy)
{
	return !policy->devcontainer &&
	       equal(policy->image ?: IMAGE_DEFAULT_NAME, IMAGE_DEFAULT_NAME);
}

void image_open(struct policy *policy, struct image *image)
{
	const char *name = policy->image ?: IMAGE_DEFAULT_NAME;

	if (store_open(name, image))
		return;

	AUTO_FREE char *id = policy->is_dry ? xstrdup(IMAGE_DEFAULT_NAME)
					    : image_pull(&policy->writable, name, IMAGE_SIZE_LIMIT,
							 policy->quiet);

	if (!store_open(id, image))
		die("%s was removed as soon as it was pulled; try again", name);
	registries_follow_image(policy);
}

void image_apply_script(struct boot *boot, const char *title, const char *script, bool as_root)
{
	struct boot step = *boot;
	AUTO_FREE char *inputs =
		xformat("%s\n%s\n%d\n%s", boot->policy.workspace, boot->image.id, as_root, script);
	AUTO_FREE char *digest = digest_text(inputs),
		       *name = xformat(IMAGE_SETUP_PREFIX "%.32s", digest);

	if (store_open(name, &boot->image))
		return;
	if (boot->image.files.count == GUEST_IMAGE_LIMIT)
		die("cannot run %s: the image has %d set-ups on it already; join their scripts",
		    title, GUEST_IMAGE_LIMIT - 1);
	if (!boot->policy.quiet)
		say("running %s once, to keep the result as the image %s", title, name);
	buffer_append_text(&step.script, script);
	step.command = (struct strings){};
	strings_add(&step.command, GUEST_TOOLS "/" GUEST_LAYER_COMMAND);
	if (!as_root)
		strings_add(&step.command, GUEST_TOOLS "/" GUEST_USER_COMMAND);
	strings_add(&step.command, BOOT_SCRIPT_PATH);
	step.policy.root = true;
	step.policy.docker = step.policy.keep_caches = false;
	step.policy.agent.name = NULL;
	image_make_and_open(&step, name, IMAGE_LAYER, &boot->image);
}
