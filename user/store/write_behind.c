#include "store/write_behind.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/cpu_mask.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/chunk.h"

/* Reused, and freed only at the end: an unmapping would interrupt the measured CPU. */
struct buffer {
    STAILQ_ENTRY(buffer) link;
    struct event_block block;
    uint8_t bytes[EVENT_BLOCK_MAX_BYTES];
};

STAILQ_HEAD(buffers, buffer);

struct write_behind {
    struct output_file *file;
    struct chunk_writer *writer;
    struct cpu_mask cpus;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffers queued;
    struct buffers spare;
    atomic_size_t backlog;
    atomic_int error;
    bool stopping;
    bool whole;
};

/* NULL writes the end mark. */
static void write_block(struct write_behind *behind, const struct event_block *block)
{
    if (!behind->error && !behind->file->begun)
        behind->error = output_file_begin(behind->file);
    if (behind->error)
        return;
    behind->error =
        block ? chunk_writer_add(behind->writer, block) : chunk_writer_end(behind->writer);
    behind->file->is_whole = !block && !behind->error;
    if (behind->error)
        log_error("cannot write to %s: %s. The recording ends here, and what it holds so far can "
                  "be read; the measurement goes on",
                  behind->file->path, strerror(-behind->error));
}

static void *write_queued(void *argument)
{
    struct write_behind *behind = argument;

    pthread_mutex_lock(&behind->lock);
    while (!behind->stopping || behind->backlog) {
        struct buffer *buffer = STAILQ_FIRST(&behind->queued);

        if (!buffer) {
            pthread_cond_wait(&behind->changed, &behind->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&behind->queued, link);
        pthread_mutex_unlock(&behind->lock);
        write_block(behind, &buffer->block);
        pthread_mutex_lock(&behind->lock);
        STAILQ_INSERT_HEAD(&behind->spare, buffer, link);
        behind->backlog--;
    }
    pthread_mutex_unlock(&behind->lock);
    if (behind->whole)
        write_block(behind, NULL);
    return NULL;
}

int write_behind_start(struct output_file *file, struct write_behind **behind)
{
    struct write_behind *made = calloc(1, sizeof(*made));

    if (!made)
        return -ENOMEM;
    made->file = file;
    made->writer = chunk_writer_new(fileno(file->stream));
    STAILQ_INIT(&made->queued);
    STAILQ_INIT(&made->spare);
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->changed, NULL);
    const struct thread_options thread = {.name = "whylat-record"};
    int error = made->writer ? thread_start(&made->thread, &thread, write_queued, made) : -ENOMEM;
    if (error) {
        chunk_writer_free(made->writer);
        free(made);
        return error;
    }
    *behind = made;
    return 0;
}

/* The caller has been placed where it disturbs least, usually after this thread was started. */
static void follow_caller(struct write_behind *behind)
{
    struct cpu_mask cpus;

    if (cpu_mask_get_affinity(0, &cpus) || memcmp(&cpus, &behind->cpus, sizeof(cpus)) == 0)
        return;
    behind->cpus = cpus;
    pthread_setaffinity_np(behind->thread, sizeof(cpus.words), (const cpu_set_t *)cpus.words);
}

int write_behind_add(struct write_behind *behind, const struct event_block *block)
{
    if (behind->error)
        return behind->error;
    follow_caller(behind);
    pthread_mutex_lock(&behind->lock);
    struct buffer *buffer = STAILQ_FIRST(&behind->spare);
    if (buffer)
        STAILQ_REMOVE_HEAD(&behind->spare, link);
    else
        buffer = malloc(sizeof(*buffer));
    if (buffer) {
        buffer->block = *block;
        buffer->block.bytes = memcpy(buffer->bytes, block->bytes, block->size);
        STAILQ_INSERT_TAIL(&behind->queued, buffer, link);
        behind->backlog++;
    }
    pthread_mutex_unlock(&behind->lock);
    pthread_cond_broadcast(&behind->changed);
    return buffer ? 0 : log_failure(-ENOMEM, "out of memory; the recording ends here");
}

size_t write_behind_backlog(const struct write_behind *behind)
{
    return behind->backlog;
}

int write_behind_stop(struct write_behind *behind, bool whole)
{
    pthread_mutex_lock(&behind->lock);
    behind->stopping = true;
    behind->whole = whole;
    pthread_cond_broadcast(&behind->changed);
    pthread_mutex_unlock(&behind->lock);
    pthread_join(behind->thread, NULL);

    int error = behind->error;
    for (struct buffer *next = STAILQ_FIRST(&behind->spare); next;) {
        struct buffer *buffer = next;

        next = STAILQ_NEXT(buffer, link);
        free(buffer);
    }
    pthread_cond_destroy(&behind->changed);
    pthread_mutex_destroy(&behind->lock);
    chunk_writer_free(behind->writer);
    free(behind);
    return error;
}
