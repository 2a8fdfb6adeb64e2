#include "cli/doctor/trial.h"

#include <sys/file.h>
#include <sys/wait.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "protocol/folders.h"

#define MARK "answer:"
/* A command's errors take the same stream as the answer, or the two could arrive mixed up. */
#define SHELL_LOOP                           \
	"exec 3>&1; while read -r line; do " \
	"answer=$(eval \"$line\" </dev/null 2>&3); echo; echo " MARK "$answer; done"

enum {
	MESSAGES_TOLD = 4
};

static void set_environment(struct trial *trial)
{
	static const enum folder own[] = { FOLDER_CONFIG, FOLDER_DATA, FOLDER_STATE };
	const char *const kept[] = { "CI", "HOME", "PATH", folder_variable(FOLDER_CACHE) };

	FOR_EACH(name, kept) {
		const char *value = getenv(*name);

		if (value)
			strings_add_format(&trial->environment, "%s=%s", *name, value);
	}
	FOR_EACH(kind, own)
		strings_add_format(&trial->environment, "%s=%s/own", folder_variable(*kind),
				   trial->folder);
	strings_add_format(&trial->environment, TRIAL_SECRET "=%s", trial->secret);
}

/* One that was interrupted has left its folder. */
void trial_open(struct trial *trial, const struct strings *flags)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE), *top = path_join(state, "doctor");

	*trial = (struct trial){ path_join(top, "trial"), path_join(top, "trial/workspace"),
				 digest_random() };
	trial->lock = make_folders(top, 0700) ? disk_lock(top, LOCK_EX) : -1;
	if (trial->lock < 0 || !disk_remove(trial->folder) || !make_folders(trial->workspace, 0700))
		die("cannot make the folder %s: %m; mend that, or set %s", trial->workspace,
		    folder_variable(FOLDER_STATE));
	set_environment(trial);
	strings_add_split(&trial->flags, "run --quiet --no-outer-git --cpus=2 --timeout=45s", " ");
	strings_add_format(&trial->flags, "--workspace=%s", trial->workspace);
	strings_add_format(&trial->flags, "--report=%s/report", trial->folder);
	strings_add_all(&trial->flags, flags);
}

void trial_close(struct trial *trial)
{
	disk_remove(trial->folder);
	close(trial->lock);
	strings_free(&trial->environment);
	strings_free(&trial->flags);
	strings_free(&trial->messages);
	free(trial->folder);
	free(trial->workspace);
	free(trial->secret);
}

void trial_write(const struct trial *trial, const char *name, const char *text)
{
	AUTO_FREE char *path = xformat("%s/%s", trial->workspace, name);

	if (!write_file(path, text, strlen(text), 0600))
		die("cannot write %s: %m", path);
}

char *trial_read(const struct trial *trial, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", trial->workspace, name);
	AUTO_BUFFER struct buffer content = {};

	return xstrdup(read_plain_file(path, MIB, &content) ? content.data : "");
}

static void start(struct trial *trial, const struct strings *arguments)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_STRINGS struct strings command = {};
	int input[2], output = -1;

	strings_add(&command, self ?: "/proc/self/exe");
	strings_add_all(&command, arguments);
	make_pipe(input);
	trial->pid = program_start(
		&(struct program){ command.items, trial->environment.items, input[0], true },
		&output);
	trial->output = trial->pid > 0 ? fdopen(output, "r") : NULL;
	if (!trial->output)
		die("cannot start a process: %m");
	close(input[0]);
	trial->input_fd = input[1];
}

/* NULL at the end. */
static char *read_answer(struct trial *trial)
{
	char line[4 * KIB];

	while (fgets(line, sizeof(line), trial->output)) {
		const char *text = text_trim(line), *answer = after_prefix(text, MARK);

		if (answer)
			return xstrdup(answer);
		if (*text)
			strings_add(&trial->messages, after_prefix(text, "hutch: ") ?: text);
	}
	return NULL;
}

static bool finish(struct trial *trial)
{
	int status;

	close(trial->input_fd);
	for (char *answer; (answer = read_answer(trial));)
		free(answer);
	fclose(trial->output);
	return waitpid(trial->pid, &status, 0) == trial->pid && status == 0;
}

void trial_start_guest(struct trial *trial, const struct strings *more)
{
	AUTO_STRINGS struct strings arguments = {};

	strings_add_all(&arguments, &trial->flags);
	strings_add_all(&arguments, more);
	strings_add_split(&arguments, "-- sh -c", " ");
	strings_add(&arguments, SHELL_LOOP);
	start(trial, &arguments);
}

char *trial_ask(struct trial *trial, const char *command)
{
	dprintf(trial->input_fd, "%s\n", command);
	return read_answer(trial);
}

json_t *trial_end_guest(struct trial *trial)
{
	AUTO_FREE char *report = finish(trial) ? trial_read(trial, "../report") : NULL;

	return report ? json_loads(report, 0, NULL) : NULL;
}

bool trial_undo(struct trial *trial)
{
	AUTO_FREE char *text = trial_read(trial, "../report");
	AUTO_JSON *report = json_loads(text, 0, NULL);
	AUTO_STRINGS struct strings arguments = {};

	if (!*json_get_text(report, "point"))
		return false;
	strings_add(&arguments, "undo");
	strings_add(&arguments, json_get_text(report, "point"));
	start(trial, &arguments);
	return finish(trial);
}

char *trial_explain(struct trial *trial, const char *what)
{
	AUTO_STRINGS struct strings parts = {};
	struct strings *messages = &trial->messages;

	strings_add(&parts, what);
	for (size_t i = messages->count - MIN(messages->count, MESSAGES_TOLD); i < messages->count;
	     i++)
		strings_add(&parts, messages->items[i]);
	strings_free(messages);
	return strings_join(&parts, "; ");
}
