/*
 * What the file server tells the review process on their socket. The server starts once the review
 * has sent one byte, to say that it has seen the repository as it was.
 */
#pragma once

enum note {
	NOTE_PROTECTED,	  /* text: a path on the host that has a mark */
	NOTE_TOUCHED,	  /* text: a path on the host that may need review */
	NOTE_GIT,	  /* a repository was written to */
	NOTE_GIT_VERSION, /* see git/versions.h */
};
