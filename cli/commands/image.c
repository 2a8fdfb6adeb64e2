/* hutch image pull, import, export, build, ls and rm. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "images/unpack.h"
#include "policy/settings.h"
#include "policy/units.h"
#include "supervisor/image_source.h"
#include "supervisor/vm_store.h"

#define SIZE_HELP "      --max-size SIZE    refuse one that unpacks to more (default: 64G)\n"

/* Returns from `least` to `most` operands. With `size_limit`, it takes --max-size. */
static struct strings take_operands(char **arguments, const char *help, size_t least, size_t most,
				    uint64_t *size_limit)
{
	const struct usage usage = { help };
	AUTO_FREE char *mistake = xformat("%.*s", (int)strcspn(help, "\n"), help);
	struct strings operands = {};

	spawn_reserve_fds();
	signal(SIGCHLD, SIG_DFL);
	for (; *arguments; arguments++) {
		const char *size = after_prefix(*arguments, "--max-size=");

		if (equal(*arguments, "--max-size") && arguments[1])
			size = *++arguments;
		if (size && size_limit && setting_set_size(size_limit, size))
			die("--max-size '%s': write a number and a unit, such as 512M or 4G", size);
		if (size ? !size_limit : **arguments == '-')
			flags_want_name(&usage, arguments, mistake);
		if (!size)
			strings_add(&operands, *arguments);
	}
	if (operands.count < least || operands.count > most)
		die("%s", mistake);
	return operands;
}

static int announce(const char *name, char *id)
{
	printf("%s %.*s\n", name, IMAGE_SHORT_ID, id);
	free(id);
	return EXIT_SUCCESS;
}

static char *check_new_name(const char *given)
{
	if (equal(given, IMAGE_DEFAULT_NAME))
		die("'" IMAGE_DEFAULT_NAME "' is the name of hutch's own image; choose another");
	return store_full_name(given);
}

int image_pull_main(char **arguments)
{
	uint64_t limit = IMAGE_SIZE_LIMIT;
	struct strings operands = take_operands(
		arguments,
		"usage: hutch image pull [--max-size SIZE] REFERENCE\n\n"
		"Pulls an image with skopeo, and so with its logins and mirrors.\n\n" SIZE_HELP
		"\n  hutch image pull python:3.13-slim\n",
		1, 1, &limit);
	AUTO_FREE char *name = check_new_name(operands.items[0]);

	return announce(name, image_pull(&(struct strings){}, name, limit, false));
}

int image_import_main(char **arguments)
{
	uint64_t limit = IMAGE_SIZE_LIMIT;
	struct strings operands = take_operands(
		arguments,
		"usage: hutch image import [--max-size SIZE] FILE [NAME]\n\n"
		"Takes what 'docker save' or 'hutch image export' wrote, an OCI archive, or a\n"
		"tar file of a root, compressed or not.\n\n" SIZE_HELP
		"\n  hutch image import tools.tar tools\n",
		1, 2, &limit);
	const char *path = operands.items[0], *file = path_last_name(path);
	AUTO_FREE char *fallback = xstrndup(file, strcspn(file, ". "));
	char *name = operands.items[1] ? check_new_name(operands.items[1]) : NULL;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		die("cannot read %s: %m", path);
	if (!S_ISREG(status.st_mode))
		die("%s is not a plain file; an archive is read twice, so save it first", path);

	char *id = image_import(fd, path, &name, fallback, limit);

	return announce(name, id);
}

static char *find_or_die(const char *name)
{
	char *id = store_find(name);

	if (!id)
		die("there is no image named %s; 'hutch image ls' lists them", name);
	return id;
}

int image_export_main(char **arguments)
{
	struct strings operands = take_operands(
		arguments,
		"usage: hutch image export NAME FILE\n\n"
		"Writes an image as it is stored, so that 'hutch image import' is quick.\n\n"
		"  hutch image export tools tools.tar\n",
		2, 2, NULL);
	const char *path = operands.items[1];
	AUTO_FREE char *id = find_or_die(operands.items[0]), *folder = store_path(id);
	AUTO_FREE char *beside = xformat("%s.%d", path, getpid());
	struct image image = {};

	if (!store_open(id, &image))
		die("%s has just been removed", operands.items[0]);

	AUTO_CLOSE int fd = open(beside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		die("cannot write %s: %m", path);
	unpack_export(folder, &image.files, fd);
	if (rename(beside, path) < 0)
		die("cannot write %s: %m", path);
	return EXIT_SUCCESS;
}

static const struct usage build_usage = {
	"usage: hutch image build -t NAME [-f FILE] [--build-arg A=B] [--target STAGE] [OPTION...] "
	"[FOLDER]\n\n"
	"Builds a Dockerfile in a VM of its own, under the usual policy, and keeps the image.\n\n"
	"  -t, --tag NAME                      the image's name\n"
	"  -f, --file FILE                     default: Dockerfile\n"
	"      --build-arg A=B                 as for 'docker build'\n"
	"      --target STAGE                  the same\n\n",
	"  hutch image build -t shop --allow @containers,@apt .\n",
	(const char *const[]){ "-t", "--tag", "-f", "--file", "--build-arg", "--target", NULL },
	.lists =
		(const char *const[]){ "policy", "profile", "hide", "[network]", "ask",
				       "ask-timeout", "timeout", "audit", "quiet", "cpus", "memory",
				       "disk", "engine", "no-snapshot", "boot-timeout", NULL },
	.leaves_out = (const char *const[]){ "publish", NULL },
};

/* Adds docker's own options to `command`. Returns the name, and perhaps sets `*folder`. */
static const char *read_build_operands(const struct strings *operands, struct strings *command,
				       const char **folder)
{
	const char *name = NULL;

	for (char **word = operands->items; word && *word; word++) {
		if (**word != '-' && !*folder) {
			*folder = *word;
		} else if (**word != '-' || !word[1]) {
			die("cannot tell what to do with '%s'; see 'hutch image build --help'",
			    *word);
		} else if (equal(*word, "-t") || equal(*word, "--tag")) {
			name = *++word;
		} else {
			strings_add(command, *word);
			strings_add(command, *++word);
		}
	}
	if (!name)
		die("name the image, as in 'hutch image build -t shop .'");
	return name;
}

int image_build_main(char **arguments)
{
	struct boot *boot = xalloc(sizeof(*boot));
	struct strings options = {}, given = {};
	struct strings operands = flags_parse(&build_usage, arguments, &given);
	const char *folder = NULL;

	strings_add_split(&boot->command, "sh -c", " ");
	strings_add(
		&boot->command,
		"docker build --progress=plain -t built \"$@\" . >&2 && exec docker save built");
	strings_add(&boot->command, "hutch");

	AUTO_FREE char *name =
		check_new_name(read_build_operands(&operands, &boot->command, &folder));

	options_add(&options, "docker", "yes");
	options_add(&options, "read-only", "yes");
	options_add(&options, "no-outer-git", "yes");
	if (folder)
		options_add(&options, "workspace", folder);
	strings_add_all(&options, &given);
	configure(&boot->policy, &boot->npm, &options, NULL);
	store_open(IMAGE_DEFAULT_NAME, &boot->image);
	return announce(name, image_make(boot, name, IMAGE_WHOLE));
}

int image_ls_main(char **arguments)
{
	bool as_json = *arguments && equal(*arguments, "--json");
	AUTO_STRINGS struct strings pairs = {};
	AUTO_JSON *images = json_array();

	take_operands(arguments + as_json,
		      "usage: hutch image ls [--json]\n\nLists the images in the store.\n\n"
		      "  hutch image ls --json\n",
		      0, 0, NULL);
	store_list(&pairs);
	if (!as_json)
		printf("%-14s%-8s%-8s%s\n", "ID", "SIZE", "IN USE", "NAME");
	for (size_t i = 0; i < pairs.count; i += 2) {
		const char *name = pairs.items[i], *id = pairs.items[i + 1];
		AUTO_FREE char *user = vm_store_find_user(id);
		uint64_t bytes = store_size(id);
		AUTO_FREE char *size = units_format_size(bytes);
		bool used = user || store_is_in_use(id);

		json_array_append_new(images,
				      json_pack("{ss? ss sI sb}", "name", *name ? name : NULL, "id",
						id, "size", (json_int_t)bytes, "in_use", used));
		if (!as_json)
			printf("%-14.*s%-8s%-8s%s\n", IMAGE_SHORT_ID, id, size, used ? "yes" : "no",
			       *name ? name : "-");
	}
	if (as_json && json_dumpf(images, stdout, JSON_INDENT(2)) == 0)
		putchar('\n');
	return EXIT_SUCCESS;
}

static bool has_another_name(const char *name, const char *id)
{
	AUTO_STRINGS struct strings pairs = {};
	bool own = false, other = false;

	store_list(&pairs);
	for (size_t i = 0; i < pairs.count; i += 2)
		if (equal(pairs.items[i + 1], id))
			*(equal(pairs.items[i], name) ? &own : &other) = true;
	return own && other;
}

int image_rm_main(char **arguments)
{
	struct strings operands = take_operands(arguments,
						"usage: hutch image rm NAME|ID...\n\n"
						"Removes images that no VM uses. Of one with "
						"several names, only that name goes.\n\n"
						"  hutch image rm tools\n",
						1, SIZE_MAX, NULL);

	for (size_t i = 0; i < operands.count; i++)
		free(find_or_die(operands.items[i]));
	for (size_t i = 0; i < operands.count; i++) {
		const char *given = operands.items[i];
		AUTO_FREE char *id = find_or_die(given), *name = store_full_name(given),
			       *user = vm_store_find_user(id);

		if (has_another_name(name, id))
			store_remove_name(name);
		else if (user)
			die("%s is in use by the VM %s; remove that first", given, user);
		else if (!store_remove(id))
			die("%s is in use by a running task; see 'hutch ls'", given);
	}
	return EXIT_SUCCESS;
}
