#include "supervisor/notice.h"

#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "base/thread.h"
#include "policy/trusted.h"

enum {
	QUIET_MS = 1000
};

/* The desktop gets fixed words: its notifications take markup. */
static void notify_desktop(const struct strings *writable, char *title, char *body)
{
	AUTO_FREE char *program = program_find(writable, "notify-send");
	char *const argv[] = { program, "--app-name=hutch", title, body, NULL };
	AUTO_STRINGS struct strings environment = {};
	AUTO_BUFFER struct buffer output = {};

	environment_copy_trusted(writable, &environment);
	if (program)
		program_run(argv, environment.items, -1, false, &output);
}

static void *speak(void *argument)
{
	struct notice *notice = argument;

	say("%s", notice->text);
	free(notice->text);
	notify_desktop(notice->writable, "A hutch task waits for your approval",
		       "Run: hutch approve");
	notice->busy = false;
	return NULL;
}

bool notice_give(struct notice *notice, const struct strings *writable, const char *text)
{
	if (notice->busy || now_ms() < notice->quiet_until)
		return false;
	notice->busy = true;
	notice->quiet_until = now_ms() + QUIET_MS;
	notice->writable = writable;
	notice->text = xstrdup(text);
	if (!thread_try_start(speak, notice)) {
		free(notice->text);
		notice->busy = false;
	}
	return true;
}

/* A VM's name has no character that is markup. */
void notice_show_end(const struct notice_end *end)
{
	AUTO_FREE char *task = end->task ? xformat("%s %u", end->vm, end->task) : xstrdup(end->vm);
	AUTO_FREE char *title =
		xformat("The hutch task %s has ended with status %d", task, end->status);
	AUTO_FREE char *body = xformat("Run: hutch wait %s", task);

	notify_desktop(end->writable, title, body);
}

static void *show_end(void *argument)
{
	notice_show_end(argument);
	free(argument);
	return NULL;
}

void notice_give_end(const struct notice_end *end)
{
	struct notice_end *copy = xalloc(sizeof(*copy));

	*copy = *end;
	if (!thread_try_start(show_end, copy))
		free(copy);
}
