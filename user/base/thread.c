#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                 void *argument)
{
    sigset_t all;
    sigset_t earlier;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int error = -pthread_create(thread, attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return error;
}
