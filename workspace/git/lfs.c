#include "workspace/git/lfs.h"

#include <sys/stat.h>

#include "base/io.h"

bool lfs_is_used(const struct repository *repository)
{
	AUTO_FREE char *store = xformat("%s/lfs", repository->common),
		       *attributes = xformat("%s/.gitattributes", repository->top);
	AUTO_BUFFER struct buffer content = {};
	struct stat status;

	return lstat(store, &status) == 0 ||
	       (lstat(attributes, &status) == 0 && S_ISREG(status.st_mode) &&
		read_plain_file(attributes, MIB, &content) &&
		strstr(content.data ?: "", "filter=lfs"));
}

/* git puts the file's name for %f, and takes the input as it is where a filter fails. */
void lfs_add_filters(struct strings *command)
{
	static const char *const settings[] = {
		"filter.lfs.required=false",
		"filter.lfs.clean=if test ! -s %f || head -c 20 <%f | grep -q '^version https://'; "
		"then cat; else printf 'version https://git-lfs.github.com/spec/v1\\n"
		"oid sha256:%%.64s\\nsize %%d\\n' \"$(sha256sum)\" $(wc -c <%f); fi",
		"filter.lfs.smudge=cat \"$(git rev-parse --git-common-dir)/" LFS_OBJECTS
		"/$(sed -En "
		"'2s,^oid sha256:(([0-9a-f]{2})([0-9a-f]{2})[0-9a-f]{60})$,\\2/\\3/\\1,p')\"",
	};

	FOR_EACH(setting, settings) {
		strings_add(command, "-c");
		strings_add(command, *setting);
	}
}
