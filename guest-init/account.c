/* Users and groups, from the image's files. A static program has no other source. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "base/text.h"
#include "guest-init/init.h"

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define AUTO_FILE CLEANUP(close_file) FILE

/* As with Docker, a number needs no entry. */
static bool find_user(const char *name, struct account *account)
{
	AUTO_FILE *file = fopen("/etc/passwd", "re");
	uint64_t number = 0;
	bool is_number = text_to_number(name, INT32_MAX, &number);

	for (const struct passwd *user; file && (user = fgetpwent(file));)
		if (is_number ? user->pw_uid == number : equal(user->pw_name, name)) {
			*account =
				(struct account){ user->pw_uid, user->pw_gid,
						  xstrdup(user->pw_name), xstrdup(user->pw_dir) };
			return true;
		}
	*account = (struct account){ (uid_t)number, 0, xstrdup(name), xstrdup("/") };
	return is_number || equal(name, "root");
}

static bool find_group(const char *name, struct account *account)
{
	AUTO_FILE *file = fopen("/etc/group", "re");
	uint64_t number = 0;
	bool is_known = text_to_number(name, INT32_MAX, &number);

	account->gid = (gid_t)number;
	for (const struct group *group; !is_known && file && (group = fgetgrent(file));) {
		is_known = equal(group->gr_name, name);
		account->gid = group->gr_gid;
	}
	return is_known;
}

static void add_groups(struct account *account)
{
	AUTO_FILE *file = fopen("/etc/group", "re");

	for (const struct group *group; file && (group = fgetgrent(file));)
		for (char **member = group->gr_mem; *member; member++)
			if (equal(*member, account->name))
				buffer_append(&account->groups, &group->gr_gid, sizeof(gid_t));
}

bool account_find(const char *text, struct account *account)
{
	AUTO_FREE char *name = xstrndup(text, strcspn(text, ":"));
	const char *group = strchr(text, ':');

	if (!find_user(name, account))
		return false;
	if (group)
		return find_group(group + 1, account);
	add_groups(account);
	return true;
}

/* In both files a line starts with a name, a password and the number. */
char *account_name(const char *file, unsigned id)
{
	AUTO_FILE *lines = fopen(file, "re");
	AUTO_FREE char *line = NULL;
	char *number = xformat("%u", id);

	for (size_t room = 0; lines && getline(&line, &room, lines) > 0;) {
		char *rest = line;
		const char *name = strsep(&rest, ":");

		if (strsep(&rest, ":") && equal(strsep(&rest, ":") ?: "", number)) {
			free(number);
			return xstrdup(name);
		}
	}
	return number;
}
