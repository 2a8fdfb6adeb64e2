/* What guest-init does: it takes the host's messages, and starts and ends tasks. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "base/thread.h"
#include "tests/host/guest/guest.h"
#include "vmm/machine.h"

void guest_wait(struct guest *guest)
{
	const long second = 1000000000;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &end);
	end.tv_nsec += second / 50;
	end.tv_sec += end.tv_nsec / second;
	end.tv_nsec %= second;
	pthread_cond_clockwait(&guest->changed, &guest->lock, CLOCK_MONOTONIC, &end);
}

/* A terminal's output goes on the stream of standard output. */
int task_write(struct task *task, int number, const void *data, size_t size)
{
	if (task->settings.start.terminals & BIT(number))
		number = STDOUT_FILENO;
	for (struct stream *stream; !stream_write(stream = task->streams[number], data, size);) {
		/* A further task waits for new streams. */
		while (task->control != task->guest->control && task->streams[number] == stream &&
		       task->status < 0)
			guest_wait(task->guest);
		if (task->streams[number] == stream)
			return EPIPE;
	}
	return 0;
}

int task_print(struct task *task, int number, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		die("out of memory");
	va_end(arguments);
	return task_write(task, number, text, strlen(text));
}

static void add_pair(struct strings *list, const struct message *message)
{
	strings_add(list, message->data);
	strings_add(list, message->data + strlen(message->data) + 1);
}

/* Takes the messages up to GUEST_START. False if the host has gone. */
static bool receive_settings(struct task *task)
{
	struct settings *settings = &task->settings;
	struct message message;

	while (stream_receive(task->control, &message)) {
		if (message.type == GUEST_START)
			return message_get(&message, &settings->start, sizeof(settings->start));
		if (message.type == GUEST_SHARE || message.type == GUEST_PLACE)
			add_pair(&task->guest->shares, &message);
		if (message.type == GUEST_SHARE && equal(message.data, GUEST_WORKSPACE_SHARE) &&
		    !settings->folder)
			settings->folder = xstrdup(message.data + sizeof(GUEST_WORKSPACE_SHARE));
		if (message.type == GUEST_FILE)
			add_pair(&task->guest->files, &message);
		if (message.type == GUEST_FOLDER)
			settings->folder = message_text(&message);
		if (message.type == GUEST_VARIABLE)
			strings_add(&settings->environment, message.data);
		if (message.type == GUEST_ARGUMENT)
			strings_add(&settings->arguments, message.data);
	}
	return false;
}

static struct task *connect_task(struct guest *guest, uint32_t first_stream)
{
	const struct strings *environment = &guest->settings.environment;
	struct task *task = xalloc(sizeof(*task));

	*task = (struct task){ .guest = guest, .status = -1 };
	task->settings.folder = guest->settings.folder;
	for (size_t i = 0; i < environment->count; i++)
		strings_add(&task->settings.environment, environment->items[i]);
	task->control = stream_open(guest, first_stream + GUEST_PORT_CONTROL);
	stream_send(task->control, GUEST_HELLO, "", 0);
	for (uint32_t i = 0; i < ARRAY_SIZE(task->streams); i++)
		task->streams[i] = stream_open(guest, first_stream + i);
	if (!receive_settings(task))
		task->status = EXIT_HUTCH;
	return task;
}

static void close_streams(struct task *task)
{
	FOR_EACH(stream, task->streams)
		stream_close(*stream);
}

static void signal_task(struct task *task, int number)
{
	if (task->status >= 0 || (task->ignores_signals && number != SIGKILL))
		return;
	task->status = EXIT_SIGNAL_BASE + number;
	close_streams(task);
	if (task->service)
		stream_close(task->service);
}

static void finish(struct task *task)
{
	const uint8_t status = (uint8_t)task->status;

	close_streams(task);
	task->is_finished = true;
	stream_send(task->control, GUEST_EXITED, &status, sizeof(status));
}

static void attach(struct task *task, uint32_t first_stream)
{
	close_streams(task);
	for (uint32_t i = 0; i < ARRAY_SIZE(task->streams); i++)
		task->streams[i] = stream_open(task->guest, first_stream + i);
	stream_send(task->control, GUEST_STARTED, "", 0);
	if (task->is_finished)
		finish(task);
}

static void *work(void *argument)
{
	struct task *task = argument;

	pthread_mutex_lock(&task->guest->lock);
	programs_run(task);
	finish(task);
	LIST_REMOVE(task, link);
	pthread_mutex_unlock(&task->guest->lock);
	return NULL;
}

/* A VM without a task of its own ends once a signal has ended all that runs in it. */
static void *idle(void *argument)
{
	struct task *task = argument;
	struct guest *guest = task->guest;

	pthread_mutex_lock(&guest->lock);
	while (!guest->is_stopping || !LIST_EMPTY(&guest->tasks))
		guest_wait(guest);
	task->status = EXIT_SUCCESS;
	finish(task);
	pthread_mutex_unlock(&guest->lock);
	return NULL;
}

static void take_signal(struct task *task, int number)
{
	struct task *other;

	if (task->settings.arguments.count > 0) {
		signal_task(task, number);
		return;
	}
	task->guest->is_stopping = true;
	LIST_FOREACH(other, &task->guest->tasks, link)
		signal_task(other, number);
}

static void *serve_further_task(void *argument);

static void serve(struct task *task)
{
	struct guest *guest = task->guest;
	struct guest_exec request;
	struct guest_attach streams;
	struct message message;
	int number;

	stream_send(task->control, GUEST_STARTED, "", 0);
	if (task->settings.arguments.count > 0)
		LIST_INSERT_HEAD(&guest->tasks, task, link);
	thread_start(task->settings.arguments.count > 0 ? work : idle, task);
	while (stream_receive(task->control, &message)) {
		if (message.type == GUEST_SIGNAL && message_get(&message, &number, sizeof(number)))
			take_signal(task, number);
		if (message.type == GUEST_EXEC && message_get(&message, &request, sizeof(request)))
			thread_start(serve_further_task, connect_task(guest, request.first_stream));
		if (message.type == GUEST_ATTACH &&
		    message_get(&message, &streams, sizeof(streams)))
			attach(task, streams.first_stream);
	}
}

static void *serve_further_task(void *argument)
{
	struct task *task = argument;

	pthread_mutex_lock(&task->guest->lock);
	if (task->status < 0)
		serve(task);
	else
		finish(task);
	pthread_mutex_unlock(&task->guest->lock);
	return NULL;
}

/* From QEMU's option "-chardev socket,id=ID,fd=N", or with "path=". */
static const char *find_socket(char **arguments, const char *id)
{
	AUTO_FREE char *prefix = xformat("socket,id=%s,", id);

	for (; *arguments; arguments++)
		if (after_prefix(*arguments, prefix))
			return strrchr(*arguments, '=') + 1;
	die("this stands in for QEMU in hutch's tests, and was given no socket '%s'", id);
}

static const char *find_device(char **arguments, enum machine_device device)
{
	AUTO_FREE char *id = xformat("c%u", device);

	return find_socket(arguments, id);
}

static int to_fd(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

int main(int argc UNUSED, char **argv)
{
	struct guest guest = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

	pthread_mutex_lock(&guest.lock);
	guest.console_fd = to_fd(find_socket(argv, "console"));
	streams_start(&guest, to_fd(find_device(argv, DEVICE_VSOCK)));
	network_start(&guest, find_device(argv, DEVICE_NET));

	struct task *first = connect_task(&guest, 0);

	guest.control = first->control;
	guest.settings = first->settings;
	files_mount(&guest, to_fd(find_device(argv, DEVICE_FS)));
	if (first->status < 0)
		serve(first);
	die("the host has gone");
}
