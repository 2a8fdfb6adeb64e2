/*
 * The host's edits, as inotify events in the guest. virtio-fs cannot tell the guest's kernel, so
 * guest-init does to the path what the host did, and the kernel makes the event. Its requests carry
 * a group that marks them, and the file server only pretends to carry those out.
 *
 * An edit travels as its letter, and then a path that starts with a share's name.
 */
#pragma once

enum edit {
	EDIT_MODIFIED = 'a',
	EDIT_ATTRIBUTES,
	EDIT_CLOSED, /* after writing */
	EDIT_CREATED,
	EDIT_FILE_REMOVED,
	EDIT_FOLDER_REMOVED,
};

/* Plus the edit. No system gives out groups this high. */
#define EDIT_GROUP_BASE 0xffffff00U
