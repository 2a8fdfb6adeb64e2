/*
 * What a task's arguments stand for: one of the two programs that hutch itself runs in a guest, or
 * else a script, which may come after "sh -c".
 */
#include <fcntl.h>
#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "protocol/tree.h"
#include "tests/host/guest/guest.h"

/*
 * For 'hutch cp', a file in a share describes a tree, with a line for each message of
 * protocol/tree.h: one of these, and then its content as one word, if it has any. A file, program
 * or link with a further word is short for three messages: itself, its data, and the end. A line
 * "await PATH" holds the rest back.
 */
static const char *const tree_words[] = {
	[TREE_FOLDER] = "folder", [TREE_FILE] = "file", [TREE_PROGRAM] = "program",
	[TREE_LINK] = "link",	  [TREE_DATA] = "data", [TREE_END] = "end",
};

static void send_line(struct stream *output, const char *line)
{
	AUTO_STRINGS struct strings words = {};
	uint32_t type = 0;

	commands_split(line, &words);
	while (!equal(tree_words[type], words.items[0]))
		if (++type == ARRAY_SIZE(tree_words))
			die("'%s' describes no part of a tree", line);

	const char *content = words.items[1] ?: "";

	stream_send(output, type, content, strlen(content));
	if (words.count > 2) {
		stream_send(output, TREE_DATA, words.items[2], strlen(words.items[2]));
		stream_send(output, TREE_END, "", 0);
	}
}

static int send_tree(struct task *task, const char *path)
{
	AUTO_BUFFER struct buffer description = {};
	AUTO_STRINGS struct strings lines = {};
	int error = files_read(task, path, &description);

	strings_add_split(&lines, error ? "" : description.data, ";\n");
	for (size_t i = 0; i < lines.count; i++)
		if (after_prefix(lines.items[i], "await "))
			commands_run(task, lines.items[i]);
		else
			send_line(task->streams[STDOUT_FILENO], lines.items[i]);
	return error;
}

static int receive_tree(struct task *task, const char *path)
{
	AUTO_BUFFER struct buffer description = {};
	struct message message;
	char content[KIB];

	while (stream_receive(task->streams[STDIN_FILENO], &message)) {
		if (message.type >= ARRAY_SIZE(tree_words))
			return EPROTO;
		text_escape(content, sizeof(content), message.data);

		AUTO_FREE char *line =
			xformat("%s%s%s\n", tree_words[message.type], *content ? " " : "", content);

		buffer_append(&description, line, strlen(line));
	}
	return files_write(task, path, O_TRUNC, description.data, description.size);
}

static const char *get_text(const json_t *arguments, const char *key)
{
	return json_string_value(json_object_get(arguments, key)) ?: "";
}

/* For 'hutch mcp': "run" takes a script, "read" numbers no lines, and there is "write". */
static int call_tool(struct task *task, const char *tool)
{
	AUTO_BUFFER struct buffer input = {}, content = {};
	char data[4 * KIB];
	int error = 0;

	for (size_t got; (got = stream_read(task->streams[STDIN_FILENO], data, sizeof(data))) > 0;)
		buffer_append(&input, data, got);

	json_t *arguments = json_loads(input.data, 0, NULL);
	const char *path = get_text(arguments, "path"), *text = get_text(arguments, "content");

	if (!arguments)
		error = EINVAL;
	else if (equal(tool, "run"))
		commands_run(task, get_text(arguments, "command"));
	else if (equal(tool, "write"))
		error = files_write(task, path, O_TRUNC, text, strlen(text));
	else if (equal(tool, "read"))
		error = files_read(task, path, &content)
				?: task_write(task, STDOUT_FILENO, content.data, content.size);
	else
		error = ENOSYS;
	json_decref(arguments);
	return error;
}

static void run_script(struct task *task, char **words)
{
	AUTO_BUFFER struct buffer script = {};

	if (equal(words[0], "sh") && words[1] && equal(words[1], "-c") && words[2])
		words += 2;
	for (; *words; words++) {
		buffer_append(&script, *words, strlen(*words));
		buffer_append(&script, " ", 1);
	}
	commands_run(task, script.data);
}

void programs_run(struct task *task)
{
	char **words = task->settings.arguments.items;
	int error = 0;

	if (equal(words[0], GUEST_TOOLS "/hutch-copy"))
		error = words[2] ? receive_tree(task, words[2]) : send_tree(task, words[1]);
	else if (equal(words[0], GUEST_TOOLS "/" GUEST_MCP_COMMAND))
		error = call_tool(task, words[1]);
	else
		run_script(task, words);
	if (error)
		task_print(task, STDERR_FILENO, "%s: %s\n", words[0], strerrorname_np(error));
	if (task->status < 0)
		task->status = error ? EXIT_FAILURE : EXIT_SUCCESS;
}
