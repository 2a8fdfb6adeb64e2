/*
 * The language of a task. A newline or a semicolon ends a command, and spaces part its words, in
 * which \xNN is any byte but NUL. A command that fails prints itself and its errno on standard
 * output, as in "rm CLAUDE.md: EPERM", and ends the task with 1. After "try" the task goes on
 * instead. After "refused" it goes on too, but ends with 99 if the command succeeds.
 * "repeat COUNT" before all that runs it so many times, with its number for "{}", and prints no
 * errno.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/thread.h"
#include "tests/host/guest/guest.h"

enum {
	EXIT_NOT_REFUSED = 99
};

/* The words with spaces between them, and `end` after them. */
static char *join(char **words, const char *end)
{
	struct buffer line = {};

	for (char **word = words; *word; word++) {
		if (word > words)
			buffer_append(&line, " ", 1);
		buffer_append(&line, *word, strlen(*word));
	}
	buffer_append(&line, end, strlen(end));
	return line.data;
}

static unsigned long number(const char *word, int base)
{
	char *end;
	unsigned long value = strtoul(word, &end, base);

	if (*end)
		die("'%s' is not a number", word);
	return value;
}

static int do_true(struct task *task UNUSED, char **words UNUSED)
{
	return 0;
}

static int do_exit(struct task *task, char **words)
{
	task->status = (uint8_t)number(words[0], 10);
	return 0;
}

static int do_echo(struct task *task, char **words)
{
	AUTO_FREE char *line = join(words, "\n");

	return task_print(task, STDOUT_FILENO, "%s", line);
}

static int do_warn(struct task *task, char **words)
{
	AUTO_FREE char *line = join(words, "\n");

	return task_print(task, STDERR_FILENO, "%s", line);
}

static int copy_to_output(struct task *task, struct stream *from)
{
	char data[PIECE_SIZE];
	int error = 0;

	for (size_t got; !error && (got = stream_read(from, data, sizeof(data))) > 0;)
		error = task_write(task, STDOUT_FILENO, data, got);
	return error;
}

static int do_cat(struct task *task, char **words UNUSED)
{
	return copy_to_output(task, task->streams[STDIN_FILENO]);
}

static int do_input(struct task *task, char **words UNUSED)
{
	for (char byte = 0; byte != '\n' && byte != '\r';)
		if (!stream_read(task->streams[STDIN_FILENO], &byte, 1))
			return ENODATA;
	return 0;
}

static int do_env(struct task *task, char **words)
{
	const struct strings *environment = &task->settings.environment;
	AUTO_FREE char *prefix = xformat("%s=", words[0]);

	for (size_t i = environment->count; i-- > 0;)
		if (after_prefix(environment->items[i], prefix))
			return task_print(task, STDOUT_FILENO, "%s\n",
					  environment->items[i] + strlen(prefix));
	return ENOENT;
}

static int do_pwd(struct task *task, char **words UNUSED)
{
	return task_print(task, STDOUT_FILENO, "%s\n", task->settings.folder);
}

static int do_id(struct task *task, char **words UNUSED)
{
	const struct guest_start *start = &task->settings.start;

	return task_print(task, STDOUT_FILENO, "%u\n", start->as_root ? 0 : start->uid);
}

static int do_sleep(struct task *task, char **words)
{
	int64_t end = now_ms() + 1000 * (int64_t)number(words[0], 10);

	while (task->status < 0 && now_ms() < end)
		guest_wait(task->guest);
	return 0;
}

static int do_await(struct task *task, char **words)
{
	struct fuse_entry_out entry;

	while (task->status < 0 && files_find(task, words[0], &entry))
		guest_wait(task->guest);
	return 0;
}

static int do_ignore_signals(struct task *task, char **words UNUSED)
{
	task->ignores_signals = true;
	return 0;
}

/* It keeps the lock, so no other thread runs either. */
NORETURN static int do_freeze(struct task *task UNUSED, char **words UNUSED)
{
	for (;;)
		sleep(1000);
}

static int do_console(struct task *task, char **words)
{
	AUTO_FREE char *line = join(words, "\n");

	return write_all(task->guest->console_fd, line, strlen(line)) ? 0 : errno;
}

NORETURN static int do_crash(struct task *task, char **words)
{
	do_console(task, words);
	_exit(EXIT_SUCCESS);
}

static int do_read(struct task *task, char **words)
{
	AUTO_BUFFER struct buffer content = {};

	return files_read(task, words[0], &content)
		       ?: task_write(task, STDOUT_FILENO, content.data, content.size);
}

static int do_write(struct task *task, char **words)
{
	AUTO_FREE char *line = join(words + 1, "\n");

	return files_write(task, words[0], O_TRUNC, line, strlen(line));
}

static int do_append(struct task *task, char **words)
{
	AUTO_FREE char *line = join(words + 1, "\n");

	return files_write(task, words[0], O_APPEND, line, strlen(line));
}

static int do_touch(struct task *task, char **words)
{
	return files_write(task, words[0], 0, "", 0);
}

static int do_fill(struct task *task, char **words)
{
	size_t size = number(words[1], 10);
	AUTO_FREE char *zeros = xalloc(size + 1);

	return files_write(task, words[0], O_TRUNC, zeros, size);
}

static int do_copy(struct task *task, char **words)
{
	AUTO_BUFFER struct buffer content = {};

	return files_read(task, words[0], &content)
		       ?: files_write(task, words[1], O_TRUNC, content.data, content.size);
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int do_list(struct task *task, char **words)
{
	AUTO_STRINGS struct strings names = {};
	int error = files_list(task, words[0], &names);

	if (names.count > 0)
		qsort(names.items, names.count, sizeof(*names.items), compare);
	for (size_t i = 0; i < names.count && !error; i++)
		error = task_print(task, STDOUT_FILENO, "%s\n", names.items[i]);
	return error;
}

static int do_stat(struct task *task, char **words)
{
	struct fuse_entry_out entry;

	return files_find(task, words[0], &entry)
		       ?: task_print(task, STDOUT_FILENO, "%o %llu\n", entry.attr.mode & 07777,
				     (unsigned long long)entry.attr.size);
}

static int do_readlink(struct task *task, char **words)
{
	AUTO_BUFFER struct buffer target = {};

	return files_read_link(task, words[0], &target)
		       ?: task_print(task, STDOUT_FILENO, "%s\n", target.data);
}

static int do_mkdir(struct task *task, char **words)
{
	return files_make_folder(task, words[0]);
}

static int do_rmdir(struct task *task, char **words)
{
	return files_remove(task, words[0], FUSE_RMDIR);
}

static int do_rm(struct task *task, char **words)
{
	return files_remove(task, words[0], FUSE_UNLINK);
}

static int do_mv(struct task *task, char **words)
{
	return files_rename(task, words[0], words[1], 0);
}

static int do_exchange(struct task *task, char **words)
{
	return files_rename(task, words[0], words[1], RENAME_EXCHANGE);
}

static int do_symlink(struct task *task, char **words)
{
	return files_symlink(task, words[0], words[1]);
}

static int do_link(struct task *task, char **words)
{
	return files_link(task, words[0], words[1]);
}

static int do_chmod(struct task *task, char **words)
{
	const struct fuse_setattr_in changes = { FATTR_MODE, .mode = number(words[0], 8) & 07777 };

	return files_change(task, words[1], changes);
}

static int do_truncate(struct task *task, char **words)
{
	const struct fuse_setattr_in changes = { FATTR_SIZE, .size = number(words[1], 10) };

	return files_change(task, words[0], changes);
}

static int do_xattr(struct task *task, char **words)
{
	return files_set_xattr(task, words[0], words[1], words[2]);
}

static int do_resolve(struct task *task, char **words)
{
	struct in_addr address;

	return network_resolve(task, words[0], &address.s_addr)
		       ?: task_print(task, STDOUT_FILENO, "%s\n", inet_ntoa(address));
}

static int do_connect(struct task *task, char **words)
{
	AUTO_FREE char *text = join(words + 2, "");
	AUTO_BUFFER struct buffer answer = {};

	return network_call(task, words[0], (uint16_t)number(words[1], 10), text, &answer)
		       ?: task_write(task, STDOUT_FILENO, answer.data, answer.size);
}

static int do_hold(struct task *task, char **words)
{
	AUTO_FREE char *text = join(words + 2, "");

	return network_call(task, words[0], (uint16_t)number(words[1], 10), text, NULL);
}

static int do_get(struct task *task, char **words)
{
	size_t host_length = strcspn(words[0], "/"), name_length = strcspn(words[0], ":/");
	AUTO_FREE char *host = xstrndup(words[0], host_length), *name = xstrndup(host, name_length);
	AUTO_FREE char *request =
		xformat("GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n",
			words[0][host_length] ? words[0] + host_length : "/", host);
	uint16_t port = host[name_length] ? (uint16_t)number(host + name_length + 1, 10) : 80;
	AUTO_BUFFER struct buffer answer = {};
	int error = network_call(task, name, port, request, &answer);
	const char *head_end = error ? NULL : strstr(answer.data, "\r\n\r\n");

	if (!head_end)
		return error ?: EPROTO;
	error = task_print(task, STDOUT_FILENO, "%s", head_end + 4);
	return after_prefix(answer.data + strcspn(answer.data, " "), " 2") ? error : EACCES;
}

static void *feed_service(void *argument)
{
	struct task *task = argument;
	char data[PIECE_SIZE];

	pthread_mutex_lock(&task->guest->lock);
	for (size_t got; (got = stream_read(task->streams[STDIN_FILENO], data, sizeof(data))) > 0;)
		stream_write(task->service, data, got);
	stream_end_output(task->service);
	pthread_mutex_unlock(&task->guest->lock);
	return NULL;
}

static int do_service(struct task *task, char **words)
{
	task->service = stream_open(task->guest, equal(words[0], "ssh-agent")
							 ? GUEST_SERVICE_SSH_AGENT
							 : (uint32_t)number(words[0], 10));
	if (task->service->is_closed)
		return ECONNREFUSED;
	thread_start(feed_service, task);
	return copy_to_output(task, task->service);
}

static int do_hutch_read(struct task *task, char **words)
{
	struct message message = {};

	task->service = stream_open(task->guest, GUEST_SERVICE_READ);
	stream_send(task->service, GUEST_READ_PATH, words[0], strlen(words[0]));
	while (stream_receive(task->service, &message) && message.type == GUEST_READ_DATA)
		task_write(task, STDOUT_FILENO, message.data, message.size);
	stream_close(task->service);
	if (message.type != GUEST_READ_END)
		return ECONNRESET;
	if (message.size == 0)
		return 0;
	task_print(task, STDERR_FILENO, "%s: %s\n", words[0], message.data);
	return EACCES;
}

static int do_tell(struct task *task, char **words)
{
	AUTO_FREE char *text = join(words + 1, "");

	return stream_send(task->control, (uint32_t)number(words[0], 10), text, strlen(text))
		       ? 0
		       : EPIPE;
}

static const struct command {
	const char *name;
	const char *usage; /* a word for each that it takes; one that ends in dots stands for any */
	int (*run)(struct task *task, char **words);
} commands[] = {
	{ "true", "", do_true },
	{ "exit", "STATUS", do_exit },
	{ "echo", "WORD...", do_echo },
	{ "warn", "WORD...", do_warn }, /* to standard error */
	{ "cat", "", do_cat },		/* standard input, to its end */
	{ "input", "", do_input },	/* waits for a line of it */
	{ "env", "NAME", do_env },
	{ "pwd", "", do_pwd },
	{ "id", "", do_id },
	{ "sleep", "SECONDS", do_sleep },
	{ "await", "PATH", do_await },		     /* until it exists */
	{ "ignore-signals", "", do_ignore_signals }, /* all but SIGKILL */
	{ "freeze", "", do_freeze },		     /* the whole guest */
	{ "console", "WORD...", do_console },
	{ "crash", "WORD...", do_crash }, /* the whole guest, with that on its console */

	{ "read", "PATH",
	  do_read }, /* also a file that the host has sent, such as /etc/gitconfig */
	{ "write", "PATH WORD...", do_write }, /* a line, as echo prints it */
	{ "append", "PATH WORD...", do_append },
	{ "touch", "PATH", do_touch }, /* opens it for writing */
	{ "fill", "PATH BYTES", do_fill },
	{ "copy", "FROM TO", do_copy },
	{ "list", "FOLDER", do_list },
	{ "stat", "PATH", do_stat }, /* its mode and size */
	{ "readlink", "PATH", do_readlink },
	{ "mkdir", "PATH", do_mkdir },
	{ "rmdir", "PATH", do_rmdir },
	{ "rm", "PATH", do_rm },
	{ "mv", "FROM TO", do_mv },
	{ "exchange", "PATH PATH", do_exchange },
	{ "symlink", "TARGET PATH", do_symlink },
	{ "link", "FROM TO", do_link },
	{ "chmod", "OCTAL PATH", do_chmod },
	{ "truncate", "PATH BYTES", do_truncate },
	{ "xattr", "PATH NAME VALUE...", do_xattr }, /* without a value, removes it */

	{ "resolve", "NAME", do_resolve },
	{ "get", "HOST[:PORT]/PATH", do_get }, /* prints the body; a status but 2xx is EACCES */
	{ "connect", "HOST PORT WORD...", do_connect }, /* sends those, and prints all that comes */
	{ "hold", "HOST PORT WORD...", do_hold },	/* sends those, and leaves it open */

	{ "service", "ssh-agent|PORT", do_service }, /* joins it to standard input and output */
	{ GUEST_READ_COMMAND, "PATH", do_hutch_read },
	{ "tell", "TYPE WORD...", do_tell }, /* any message, on the control stream */
};

static const struct command *find_command(const char *name, size_t word_count)
{
	FOR_EACH(command, commands) {
		AUTO_STRINGS struct strings usage = {};

		strings_add_split(&usage, command->usage, " ");
		if (equal(command->name, name) &&
		    (ends_with(command->usage, "...") ? word_count + 1 >= usage.count
						      : word_count == usage.count))
			return command;
	}
	return NULL;
}

void commands_split(const char *line, struct strings *words)
{
	strings_add_split(words, line, " \t");
	for (size_t i = 0; i < words->count; i++)
		for (char *at = words->items[i]; (at = strstr(at, "\\x")) && at[2] && at[3]; at++) {
			*at = (char)number((char[]){ at[2], at[3], '\0' }, 16);
			memmove(at + 1, at + 4, strlen(at + 4) + 1);
		}
}

static void run_line(struct task *task, const char *line, bool prints_errno)
{
	const char *refused = after_prefix(line, "refused "), *tried = after_prefix(line, "try ");
	const char *text = refused ?: tried ?: line;
	AUTO_STRINGS struct strings words = {};

	commands_split(text, &words);

	const struct command *command = find_command(words.items[0], words.count - 1);

	if (!command) {
		task_print(task, STDERR_FILENO, "%s: the stand-in has no such command\n", text);
		task->status = EXIT_NOT_FOUND;
		return;
	}

	int error = command->run(task, words.items + 1);

	if (task->status >= 0)
		return;
	if (error && (prints_errno || (!refused && !tried)))
		task_print(task, STDOUT_FILENO, "%s: %s\n", text, strerrorname_np(error));
	if (error && !refused && !tried) {
		task->status = EXIT_FAILURE;
	} else if (!error && refused) {
		task_print(task, STDERR_FILENO, "not refused: %s\n", text);
		task->status = EXIT_NOT_REFUSED;
	}
}

/* The other threads get their turn in between, so that a signal can end it. */
static void repeat(struct task *task, const char *count_and_line)
{
	char *line;
	unsigned long count = strtoul(count_and_line, &line, 10);

	line += strspn(line, " ");

	const char *mark = strstr(line, "{}");

	for (unsigned long i = 1; i <= count && task->status < 0; i++) {
		AUTO_FREE char *numbered =
			mark ? xformat("%.*s%lu%s", (int)(mark - line), line, i, mark + 2) : NULL;

		run_line(task, numbered ?: line, false);
		pthread_mutex_unlock(&task->guest->lock);
		sched_yield();
		pthread_mutex_lock(&task->guest->lock);
	}
}

void commands_run(struct task *task, const char *script)
{
	AUTO_STRINGS struct strings lines = {};

	strings_add_split(&lines, script, ";\n");
	for (size_t i = 0; i < lines.count && task->status < 0; i++) {
		const char *repeated = after_prefix(lines.items[i], "repeat ");

		if (repeated)
			repeat(task, repeated);
		else
			run_line(task, lines.items[i], true);
	}
}
