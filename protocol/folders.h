/* Where hutch keeps things. The caller frees each path; the folder may not exist yet. */
#pragma once

#define FOLDER_SYSTEM_POLICY "/etc/hutch"
#define FOLDER_TRANSCRIPTS "transcripts"     /* in FOLDER_DATA */
#define FOLDER_COPIES "copies"		     /* likewise */
#define FOLDER_EMPTY "empty"		     /* likewise: the workspace under --no-workspace */
#define FOLDER_WORKTREES_SUFFIX ".worktrees" /* after the top of a repository */

enum folder {
	FOLDER_CONFIG,
	FOLDER_STATE,
	FOLDER_CACHE,
	FOLDER_DATA,
};

char *folder_home(void);

/* hutch's own folder within the XDG folder of that kind. */
char *folder_path(enum folder folder);

/* The variable that moves it. */
const char *folder_variable(enum folder folder);
