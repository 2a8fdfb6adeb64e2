#include "protocol/logs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/folders.h"

enum {
	KEPT_SECONDS = 30 * 24 * 60 * 60,
	KEPT_COUNT = 1000,
	KEPT_BYTES = 512 * MIB,
};

static char *logs_folder(void)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/logs", state);
}

char *logs_path(const char *run)
{
	AUTO_FREE char *folder = logs_folder();

	return xformat("%s/%s" LOG_SUFFIX, folder, run);
}

char *logs_name_time(struct timespec time)
{
	struct tm parts = {};
	char date[32];

	gmtime_r(&time.tv_sec, &parts);
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", &parts);
	return xformat("%s-%09ld", date, time.tv_nsec);
}

char *logs_name_run(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return logs_name_time(now);
}

void logs_list(struct strings *runs)
{
	AUTO_FREE char *folder = logs_folder();
	AUTO_STRINGS struct strings names = {};

	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		if (ends_with(name, LOG_SUFFIX))
			strings_add_format(runs, "%.*s", (int)(strlen(name) - strlen(LOG_SUFFIX)),
					   name);
	}
}

json_t *logs_read_start(const char *run)
{
	AUTO_FREE char *path = logs_path(run);
	FILE *file = fopen(path, "re");
	json_t *start = file ? json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL) : NULL;

	if (file)
		fclose(file);
	return start;
}

int logs_create(const char *run)
{
	AUTO_FREE char *folder = logs_folder(), *path = logs_path(run);
	int fd = make_folders(folder, 0700)
			 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600)
			 : -1;

	if (fd < 0)
		die("cannot create the audit log %s: %m; make room there, or set %s", path,
		    folder_variable(FOLDER_STATE));
	flock(fd, LOCK_EX);
	return fd;
}

bool logs_is_live(int fd)
{
	bool live = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	flock(fd, LOCK_UN);
	return live;
}

void logs_prune(void)
{
	AUTO_STRINGS struct strings runs = {};
	time_t oldest = time(NULL) - KEPT_SECONDS;
	uint64_t bytes = 0;
	struct stat status;

	logs_list(&runs);
	for (size_t age = 0; age < runs.count; age++) {
		AUTO_FREE char *path = logs_path(runs.items[runs.count - 1 - age]);

		if (lstat(path, &status) < 0)
			continue;
		bytes += (uint64_t)status.st_size;
		if (age < KEPT_COUNT && bytes <= KEPT_BYTES && status.st_mtime >= oldest)
			continue;

		AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0 && !logs_is_live(fd))
			unlink(path);
	}
}
