#include "protocol/task/terminal.h"

#include "base/io.h"

/* A terminal that does not control hutch has no background to be in. */
static bool in_foreground(void)
{
	pid_t group = tcgetpgrp(STDIN_FILENO);

	return group < 0 || group == getpgrp();
}

void terminal_init(struct terminal *terminal)
{
	*terminal = (struct terminal){};
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !in_foreground())
		return;
	terminal->descriptors = BIT(STDIN_FILENO) | BIT(STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		terminal->descriptors |= BIT(STDERR_FILENO);
}

void terminal_add_variables(struct strings *environment)
{
	static const char *const names[] = { "TERM", "COLORTERM" };

	FOR_EACH(name, names)
		if (isatty(STDOUT_FILENO) && getenv(*name))
			strings_add_format(environment, "%s=%s", *name, getenv(*name));
}

void terminal_make_raw(struct terminal *terminal)
{
	if (!terminal->descriptors || !in_foreground() ||
	    (!terminal->raw && tcgetattr(STDIN_FILENO, &terminal->saved) < 0))
		return;

	struct termios modes = terminal->saved;

	cfmakeraw(&modes);
	terminal->raw = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

void terminal_restore(struct terminal *terminal)
{
	if (terminal->raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal->saved);
	terminal->raw = false;
}

void terminal_leave_full_screen(const struct terminal *terminal)
{
	static const char modes[] = "\033[?1047l"     /* the main screen */
				    "\033[?25h\033[m" /* a cursor, and plain text */
				    "\033[?1000l\033[?1002l\033[?1003l" /* no mouse reports */
				    "\033[?1004l\033[?2004l" /* nor of focus or pasting */
				    "\033[?1l\033>";	     /* the usual keys */

	if (terminal->descriptors && in_foreground())
		write_all(STDOUT_FILENO, modes, strlen(modes));
}
