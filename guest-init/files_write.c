/* Storing an upload, which is on standard input: one file as it is, or several in a form. */
#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "guest-init/files.h"
#include "protocol/multipart.h"

/* Without a form it takes all of the input. */
static json_t *store(const char *given, struct multipart *form)
{
	AUTO_FREE char *path = files_resolve(given), *above = path_folder(path);
	AUTO_CLOSE int fd =
		make_folders(above, 0777)
			? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_NONBLOCK, 0666)
			: -1;
	char piece[64 * KIB];
	const char *data = piece;
	ssize_t size;

	if (fd < 0)
		files_fail(path);
	while ((size = form ? multipart_read(form, &data) : read(0, piece, sizeof(piece))) > 0)
		if (!write_all(fd, data, (size_t)size))
			files_fail(path);
	if (size < 0)
		files_refuse("the upload is cut short");
	return json_pack("{so ss so}", "name", files_text(path_last_name(path)), "type", "file",
			 "path", files_text(path));
}

static void store_form(const char *path, const char *type, json_t *written)
{
	CLEANUP(multipart_close) struct multipart form;
	enum multipart_step step =
		multipart_open(&form, STDIN_FILENO, type) ? MULTIPART_PART : MULTIPART_DAMAGED;

	while (step == MULTIPART_PART) {
		AUTO_FREE char *name = NULL;

		step = multipart_next(&form, &name);
		if (name && *path && json_array_size(written) > 0)
			files_refuse("several files cannot go to one path");
		if (name)
			json_array_append_new(written, store(*path ? path : name, &form));
	}
	if (step == MULTIPART_DAMAGED)
		files_refuse("the form is damaged, or cut short");
}

void files_write(const json_t *request)
{
	const char *path = json_get_text(request, "path"), *type = json_get_text(request, "type");
	json_t *written = json_array();

	if (after_prefix(type, "multipart/form-data"))
		store_form(path, type, written);
	else if (*path)
		json_array_append_new(written, store(path, NULL));
	else
		files_refuse("the upload has no path");
	files_accept();
	files_print(written);
}
