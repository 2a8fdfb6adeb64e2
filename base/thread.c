#include "base/thread.h"

#include "base/log.h"

pthread_t thread_start_joinable(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, argument);
	if (errno)
		die("cannot start a thread: %m");
	return thread;
}

void thread_start(void *(*run)(void *argument), void *argument)
{
	pthread_detach(thread_start_joinable(run, argument));
}
