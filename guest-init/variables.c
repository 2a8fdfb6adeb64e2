/* The task's environment. A PATH may build on the variables before it. */
#include "base/text.h"
#include "guest-init/init.h"

#define KEPT_PATH "HUTCH_PATH"

/* As a shell would: $NAME, ${NAME}, and ~ at the start of a folder. */
static char *expand_search_path(const char *text)
{
	struct buffer out = {};

	buffer_append(&out, "", 0);
	for (const char *c = text; *c;) {
		bool braced = after_prefix(c, "${");
		const char *start = c + 1 + braced;
		size_t length = *c == '$' ? text_variable_length(start) : 0;
		AUTO_FREE char *name = xstrndup(start, length);

		if (length > 0 && (!braced || start[length] == '}')) {
			buffer_append_text(&out, getenv(name) ?: "");
			c = start + length + braced;
		} else if (*c == '~' && (c == text || c[-1] == ':') && strchr("/:", c[1])) {
			buffer_append_text(&out, getenv("HOME") ?: "");
			c++;
		} else {
			buffer_append(&out, c++, 1);
		}
	}
	return out.data;
}

void variables_apply(const struct strings *variables, bool as_root)
{
	clearenv();
	for (size_t i = 0; i < variables->count; i++) {
		const char *path = after_prefix(variables->items[i], "PATH=");
		AUTO_FREE char *expanded = path ? expand_search_path(path) : NULL;

		if (expanded)
			setenv("PATH", expanded, true);
		else if (*variables->items[i])
			putenv(variables->items[i]);
		if (as_root)
			task_name_user("root", "/root");
	}
	managers_extend_path();
	trust_extend_environment();
	setenv(KEPT_PATH, getenv("PATH") ?: "", true);
}

void variables_keep_path_at_login(void)
{
	static const char script[] = "# /etc/profile has replaced the task's PATH.\n"
				     "PATH=${" KEPT_PATH ":-$PATH}\n";

	system_put_file("/etc/profile.d/00-hutch.sh", script, strlen(script));
}
