/*
 * What the file server tells the review process on their socket. The server starts once the review
 * has sent one byte, to say that it is ready.
 */
#pragma once

enum note {
	NOTE_PROTECTED,	  /* text: a path on the host that has a mark */
	NOTE_TOUCHED,	  /* text: a path on the host that may need review */
	NOTE_GIT,	  /* a repository is to be written; a byte answers once it has been seen */
	NOTE_GIT_VERSION, /* see git/versions.h */
};
