#include "base/thread.h"

#include <pthread.h>

#include "base/log.h"

void thread_start(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, argument);
	if (errno)
		die("cannot start a thread: %m");
	pthread_detach(thread);
}
