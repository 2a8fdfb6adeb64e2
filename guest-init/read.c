/* hutch-read, which is this same program under another name. */
#include <stdio.h>
#include <sys/mount.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

#define PLACE "/usr/local/bin/" GUEST_READ_COMMAND

void read_install(void)
{
	system_put_file(PLACE, "", 0);
	if (mount("/proc/self/exe", PLACE, NULL, MS_BIND, NULL) < 0)
		die("cannot install " PLACE ": %m");
}

int read_main(int argc, char **argv)
{
	if (argc != 2 || *argv[1] == '-') {
		fprintf(stderr,
			"usage: " GUEST_READ_COMMAND " FILE\n\n"
			"Asks the user for one file on the host, and prints it after a yes.\n");
		return 2;
	}

	AUTO_FREE char *here = getcwd(NULL, 0);
	AUTO_FREE char *path = strchr("/~", *argv[1]) || !here ? xstrdup(argv[1])
							       : xformat("%s/%s", here, argv[1]);
	struct channel host = { .fd = host_connect(GUEST_SERVICE_READ), .limit = MIB };
	struct message message;

	message_send(host.fd, GUEST_READ_PATH, path, strlen(path));
	while (channel_await(&host, &message)) {
		if (message.type == GUEST_READ_DATA &&
		    write_all(STDOUT_FILENO, message.data, message.size))
			continue;
		if (message.type == GUEST_READ_END && message.size > 0)
			say("%s: %.*s", argv[1], (int)message.size, message.data);
		return message.type != GUEST_READ_END || message.size > 0;
	}
	say("%s: the host takes no more requests now", argv[1]);
	return EXIT_FAILURE;
}
