#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const struct thread_options *options, void *(*run)(void *),
                 void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t earlier;
    int error = -pthread_attr_init(&attributes);

    if (error)
        return error;
    if (options->cpus)
        error = -pthread_attr_setaffinity_np(&attributes, sizeof(options->cpus->words),
                                             (const cpu_set_t *)options->cpus->words);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    error = error ?: -pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    pthread_attr_destroy(&attributes);
    if (!error && options->name)
        pthread_setname_np(*thread, options->name);
    return error;
}
