/* Starting threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* One that nobody waits for. False, with errno, if there is none to be had. */
bool thread_try_start(void *(*run)(void *argument), void *argument);

/* These die instead. */
pthread_t thread_start_joinable(void *(*run)(void *argument), void *argument);
void thread_start(void *(*run)(void *argument), void *argument);
