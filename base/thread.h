#pragma once

/* Starts a thread that nobody waits for, or dies. */
void thread_start(void *(*run)(void *argument), void *argument);
