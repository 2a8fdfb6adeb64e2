#include "base/thread.h"

#include "base/log.h"

bool thread_try_start(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, argument);
	return !errno && pthread_detach(thread) == 0;
}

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
