/* Helper threads. */
#pragma once

#include <pthread.h>

/* As pthread_create, but the thread takes no signal. Returns 0 or a negative errno. */
int thread_start(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                 void *argument);
