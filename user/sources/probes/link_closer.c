#include "sources/probes/link_closer.h"

#include <stdbool.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/vector.h"

/* Most of a close is a wait for RCU, which several can share. */
#define MAX_THREADS 32

struct link_closer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VECTOR(int) waiting;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    bool is_ending;
};

struct link_closer *link_closer_new(void)
{
    struct link_closer *closer = calloc(1, sizeof(*closer));

    if (closer) {
        pthread_mutex_init(&closer->lock, NULL);
        pthread_cond_init(&closer->changed, NULL);
    }
    return closer;
}

static void *close_waiting(void *context)
{
    struct link_closer *closer = context;

    pthread_mutex_lock(&closer->lock);
    while (closer->waiting.count || !closer->is_ending) {
        if (!closer->waiting.count) {
            pthread_cond_wait(&closer->changed, &closer->lock);
            continue;
        }
        int fd = closer->waiting.items[--closer->waiting.count];
        pthread_mutex_unlock(&closer->lock);
        close(fd);
        pthread_mutex_lock(&closer->lock);
    }
    pthread_mutex_unlock(&closer->lock);
    return NULL;
}

void link_closer_add(struct link_closer *closer, int fd)
{
    if (closer->thread_count < MAX_THREADS &&
        thread_start(&closer->threads[closer->thread_count],
                     &(struct thread_options){.name = "whylat-close"}, close_waiting, closer) == 0)
        closer->thread_count++;
    pthread_mutex_lock(&closer->lock);
    bool is_queued = closer->thread_count && vector_push(&closer->waiting, fd) == 0;
    pthread_cond_signal(&closer->changed);
    pthread_mutex_unlock(&closer->lock);
    if (!is_queued)
        close(fd);
}

void link_closer_wait(struct link_closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    closer->is_ending = true;
    pthread_cond_broadcast(&closer->changed);
    pthread_mutex_unlock(&closer->lock);
    while (closer->thread_count)
        pthread_join(closer->threads[--closer->thread_count], NULL);
    closer->is_ending = false;
}

void link_closer_free(struct link_closer *closer)
{
    if (!closer)
        return;
    link_closer_wait(closer);
    vector_free(&closer->waiting);
    free(closer);
}
