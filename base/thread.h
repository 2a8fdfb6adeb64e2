/* Starting threads. These die on failure. */
#pragma once

#include <pthread.h>

pthread_t thread_start_joinable(void *(*run)(void *argument), void *argument);

/* One that nobody waits for. */
void thread_start(void *(*run)(void *argument), void *argument);
