#include "cli/doctor/checkup.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "protocol/folders.h"
#include "vmm/machine.h"

enum {
	FORMAT_VERSION = 1
};

static void replace_all(char **text, const char *old, const char *new)
{
	struct buffer out = {};
	const char *rest = *text;

	for (const char *at; strlen(old) > 1 && (at = strstr(rest, old)); rest = at + strlen(old)) {
		buffer_append(&out, rest, (size_t)(at - rest));
		buffer_append_text(&out, new);
	}
	buffer_append_text(&out, rest);
	free(*text);
	*text = out.data;
}

static bool is_public(const char *word)
{
	static const char *const system[] = { "/bin/",	"/dev/", "/etc/", "/proc/",
					      "/sbin/", "/sys/", "/usr/" };
	const char *path = strchr(word, '/');

	FOR_EACH(folder, system)
		if (path && after_prefix(path, *folder) &&
		    strspn(word, "'\"(") == (size_t)(path - word))
			return true;
	return !path;
}

/* The user's own folders go first, since their names may have spaces. */
static json_t *hide_paths(const char *text)
{
	static const enum folder kinds[] = { FOLDER_CACHE, FOLDER_CONFIG, FOLDER_DATA,
					     FOLDER_STATE };
	AUTO_FREE char *plain = xstrdup(text), *home = folder_home();
	AUTO_STRINGS struct strings words = {}, shown = {};

	FOR_EACH(kind, kinds) {
		AUTO_FREE char *folder = folder_path(*kind);

		replace_all(&plain, folder, "/");
	}
	replace_all(&plain, home, "/");
	strings_add_split(&words, plain, " ");
	for (size_t i = 0; i < words.count; i++)
		strings_add(&shown, is_public(words.items[i]) ? words.items[i] : "PATH");

	AUTO_FREE char *joined = strings_join(&shown, " ");

	return json_escaped(joined);
}

void checkup_tell(struct checkup *checkup, enum health health, const char *subject,
		  const char *format, ...)
{
	static const char *const words[] = { "ok", "skipped", "warning", "FAILED" };
	char text[2 * PATH_MAX], safe[sizeof(text)];
	int64_t ms = now_ms() - checkup->started_ms;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_escape(safe, sizeof(safe), text);
	json_array_append_new(checkup->checks,
			      json_pack("{ss ss so so}", "name", subject, "result",
					health == HEALTH_FAILED ? "failed" : words[health],
					"detail", hide_paths(text), "ms",
					checkup->started_ms ? json_integer(ms) : json_null()));
	if (!checkup->as_json) {
		printf("%-8s %-19s %s", words[health], subject, safe);
		printf(checkup->started_ms ? " (%jd ms)\n" : "\n", (intmax_t)ms);
		fflush(stdout);
	}
	checkup->has_failed |= health == HEALTH_FAILED;
	checkup->started_ms = 0;
}

/* From the first line with that key, in a file of "KEY: VALUE" or KEY="VALUE"; or null. */
static json_t *read_fact(const char *path, const char *key)
{
	AUTO_STRINGS struct strings lines = {};
	AUTO_BUFFER struct buffer content = {};

	read_file(path, 4 * MIB, &content);
	strings_add_split(&lines, content.data ?: "", "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *value = lines.items[i], *name = strsep(&value, ":=");

		if (value && equal(text_trim(name), key))
			return json_escaped(text_unquote(text_trim(value)));
	}
	return json_null();
}

static json_t *describe_cpu(void)
{
	AUTO_JSON *flags = read_fact("/proc/cpuinfo", "flags");

	return json_pack("{so so so sI sb sb}", "model", read_fact("/proc/cpuinfo", "model name"),
			 "implementer", read_fact("/proc/cpuinfo", "CPU implementer"), "part",
			 read_fact("/proc/cpuinfo", "CPU part"), "count",
			 (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "virtualization",
			 machine_has_virtualization(), "under_hypervisor",
			 strstr(json_string_value(flags) ?: "", " hypervisor") != NULL);
}

void checkup_print_json(const struct checkup *checkup)
{
	AUTO_FREE char *clock_source = machine_clock_source();
	struct utsname system = {};

	uname(&system);

	AUTO_JSON *report = json_pack(
		"{si ss sb ss so so so so sO}", "version", FORMAT_VERSION, "hutch", HUTCH_VERSION,
		"ok", !checkup->has_failed, "architecture", system.machine, "cpu", describe_cpu(),
		"kernel", json_escaped(system.release), "distribution",
		read_fact("/etc/os-release", "PRETTY_NAME"), "clock_source",
		json_escaped_or_null(clock_source), "checks", checkup->checks);

	json_print(report);
}
