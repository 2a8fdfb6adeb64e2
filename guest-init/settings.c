/* What the host says of a task, and of the VM. */
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

static void add_pair(struct strings *list, const struct message *message)
{
	size_t first = strlen(message->data) + 1;

	strings_add(list, message->data);
	strings_add_format(list, "%.*s", (int)(message->size - first), message->data + first);
}

static void take_user_settings(const struct message *message)
{
	AUTO_STRINGS struct strings pair = {};

	add_pair(&pair, message);
	user_settings_merge(pair.items[0], pair.items[1]);
}

/* It is written in place, since it may already be mounted. */
static void take_note(struct task *task, const struct message *message)
{
	AUTO_STRINGS struct strings pair = {};

	add_pair(&pair, message);
	write_file(NOTE_FILE, pair.items[1], strlen(pair.items[1]), 0644);
	task->note_place = task->note_place ?: xstrdup(pair.items[0]);
}

/* The messages that change the system at once. */
static void change_system(const struct message *message)
{
	AUTO_FREE char *text = message_text(message);
	size_t length = strlen(text);
	struct timespec now;

	switch (message->type) {
	case GUEST_SEED:
		system_reseed(message->data, message->size);
		break;
	case GUEST_CLOCK:
		if (!message_get(message, &now, sizeof(now)) ||
		    clock_settime(CLOCK_REALTIME, &now) < 0)
			die("cannot set the clock: %m");
		break;
	case GUEST_FILE:
		system_put_file(text, message->data + length + 1, message->size - length - 1);
		if (after_prefix(text, "/run/") || after_prefix(text, "/usr/lib/git-core/"))
			chmod(text, 0755); /* a set-up script, or a command of git's */
		break;
	case GUEST_USER_SETTINGS:
		take_user_settings(message);
		break;
	case GUEST_SPARE_FILE:
		preferences_put_spare_file(text, message->data + length + 1,
					   message->size - length - 1);
		break;
	case GUEST_ZONE:
		preferences_set_system_zone(text);
		break;
	case GUEST_HOME_ALIAS:
		(void)!symlink(GUEST_HOME, text);
		break;
	case GUEST_HOST_NAME:
		system_set_name(text);
		break;
	case GUEST_AUTHORITIES:
		trust_install(message->data, message->size);
		break;
	default:
		break;
	}
}

void settings_take(struct task *task, const struct message *message)
{
	AUTO_FREE char *text = message_text(message);

	switch (message->type) {
	case GUEST_SHARE:
		add_pair(&task->shares, message);
		if (equal(text, GUEST_WORKSPACE_SHARE))
			task->workspace = task->shares.items[task->shares.count - 1];
		break;
	case GUEST_NOTE:
		take_note(task, message);
		break;
	case GUEST_PLACE:
		add_pair(&task->places, message);
		break;
	case GUEST_IMAGE:
		add_pair(&task->images, message);
		break;
	case GUEST_LOCAL:
		strings_add(&task->local_folders, text);
		break;
	case GUEST_CACHE:
		strings_add(&task->cache_folders, text);
		break;
	case GUEST_OWN:
		task->own_from = xstrdup(text);
		break;
	case GUEST_PRELUDE:
		task->prelude = xformat("%s\n%s", task->prelude ?: "", text);
		break;
	case GUEST_FOLDER:
		task->folder = xstrdup(text);
		break;
	case GUEST_WORKDIR:
		task->workdir = xstrdup(text);
		break;
	case GUEST_ACCOUNT:
		task->user = *text ? xstrdup(text) : NULL;
		break;
	case GUEST_VARIABLE:
		strings_add(&task->environment, text);
		break;
	case GUEST_TOOL:
		add_pair(&task->lent, message);
		strings_add(&task->environment, task->lent.items[task->lent.count - 1]);
		break;
	case GUEST_PREFERENCE:
		strings_add(&task->preferences, text);
		break;
	case GUEST_ARGUMENT:
		strings_add(&task->arguments, text);
		break;
	case GUEST_RESIZE:
		message_get(message, &task->window, sizeof(task->window));
		break;
	case GUEST_START:
		message_get(message, &task->start, sizeof(task->start));
		break;
	default:
		change_system(message);
	}
}

bool settings_receive_until(struct task *task, struct channel *control, enum guest_message last)
{
	struct message message;

	while (channel_await(control, &message)) {
		settings_take(task, &message);
		if (message.type == last)
			return true;
	}
	return false;
}
