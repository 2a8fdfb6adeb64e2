/* Whether the programs that the host lends can run here. They were built for another system. */
#include <elf.h>
#include <fcntl.h>

#include "base/io.h"
#include "base/program.h"
#include "base/text.h"
#include "guest-init/init.h"

/* The loader that an ELF program names, or NULL if it needs none. */
static char *find_loader(int fd, const Elf64_Ehdr *header)
{
	char path[256] = {};
	Elf64_Phdr part;

	for (unsigned i = 0; i < header->e_phnum; i++)
		if (pread(fd, &part, sizeof(part), (off_t)(header->e_phoff + i * sizeof(part))) ==
			    sizeof(part) &&
		    part.p_type == PT_INTERP &&
		    pread(fd, path, sizeof(path) - 1, (off_t)part.p_offset) > 0)
			return xstrdup(path);
	return NULL;
}

/* The loader maps the libraries and runs nothing. A missing version does not make it fail. */
static char *ask_loader(char *loader, const char *program)
{
	AUTO_FREE char *real = realpath(program, NULL), *own = xformat("%s: ", real ?: "");
	char *const argv[] = { loader, "--list", real, NULL };
	AUTO_BUFFER struct buffer output = {};
	AUTO_STRINGS struct strings lines = {};
	bool loads = program_run(argv, (char *[]){ NULL }, -1, true, &output);

	strings_add_split(&lines, output.data ?: "", "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (!loads || strstr(lines.items[i], "not found"))
			return xstrdup(after_prefix(lines.items[i], own) ?: lines.items[i]);
	return NULL;
}

/* To be freed. NULL if it can. */
static char *why_not_runnable(const char *program)
{
	AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC);
	union {
		Elf64_Ehdr elf;
		char text[256];
	} start = {};

	if (fd < 0 || read(fd, &start, sizeof(start) - 1) < 0)
		return xstrdup(errno == ENOENT ? "it links to something that is not lent"
					       : strerror(errno));

	const char *line = after_prefix(start.text, "#!");
	const char *word = line ? line + strspn(line, " \t") : NULL;
	bool is_elf = after_prefix(start.text, ELFMAG) && start.elf.e_ident[EI_CLASS] == ELFCLASS64;
	AUTO_FREE char *runner = word	  ? xstrndup(word, strcspn(word, " \t\n"))
				 : is_elf ? find_loader(fd, &start.elf)
					  : NULL;

	if (runner && access(runner, X_OK) < 0)
		return xformat("it needs %s, which is not there", runner);
	return runner && is_elf ? ask_loader(runner, program) : NULL;
}

void lent_check(struct task *task)
{
	AUTO_STRINGS struct strings checked = {}, broken = {};

	for (size_t i = 0; i + 1 < task->lent.count; i += 2) {
		const char *program = task->lent.items[i], *variable = task->lent.items[i + 1];
		AUTO_FREE char *why = *program && strings_add_once(&checked, program)
					      ? why_not_runnable(program)
					      : NULL;

		if (why) {
			AUTO_FREE char *line =
				xformat("the lent %s cannot run in the guest%s: %s; use an --image "
					"like the "
					"host's system, or a portable build",
					program, *variable ? ", and is left off PATH" : "", why);
			char escaped[1024];

			text_escape(escaped, sizeof(escaped), line);
			strings_add_format(&task->warnings, "hutch: %s\n", escaped);
			strings_add(&broken, program);
		}
		if (!strings_have(&broken, program))
			continue;
		for (size_t j = 0; j < task->environment.count; j++)
			if (equal(task->environment.items[j], variable))
				*task->environment.items[j] = '\0';
	}
}
