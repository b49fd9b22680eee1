#include "sources/event_loop/stuck_threads.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/text.h"
#include "host/process_ids.h"
#include "host/process_sleep.h"
#include "host/process_tree.h"
#include "host/small_file.h"

#define MUTEX_CONTENDED 2

/* The thread that holds the glibc mutex for which this one waits; 0 for any other wait. */
static pid_t holder_for(pid_t pid, pid_t tid)
{
    enum {
        NUMBER,
        ADDRESS,
        COMMAND,
        VALUE,
        TIMEOUT,
        WORDS
    };
    unsigned long words[WORDS];
    pthread_mutex_t mutex;
    char text[256];
    char *next = text;

    small_file_text(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, tid);
    for (int i = 0; i < WORDS; i++)
        words[i] = strtoul(next, &next, 0);
    if (words[NUMBER] != SYS_futex || (words[COMMAND] & ~FUTEX_PRIVATE_FLAG) != FUTEX_WAIT ||
        words[VALUE] != MUTEX_CONTENDED || words[TIMEOUT] ||
        process_vm_readv(tid, &(struct iovec){&mutex, sizeof(mutex)}, 1,
                         &(struct iovec){(void *)words[ADDRESS], sizeof(mutex)}, 1,
                         0) != sizeof(mutex))
        return 0;
    /* Other kinds of futex have anything there, but hardly the id of a thread of this process. */
    return small_file_text(text, sizeof(text), "/proc/%d/task/%d/comm", pid, mutex.__data.__owner)
               ? 0
               : mutex.__data.__owner;
}

static void read_times(struct stuck_thread *thread)
{
    small_file_text(thread->times, sizeof(thread->times), "/proc/%d/task/%d/schedstat", thread->pid,
                    thread->tid);
}

struct search {
    struct stuck_threads *stuck;
    pid_t pid;
};

static int check_thread(void *context, UNUSED int folder, int tid)
{
    const struct search *search = context;
    struct stuck_thread thread = {search->pid, tid, .holder = holder_for(search->pid, tid),
                                  .state = process_thread_state(tid)};

    if (!thread.holder && thread.state != 'T' && thread.state != 'D')
        return 0;
    read_times(&thread);
    return vector_push(search->stuck, thread);
}

static int find_in_process(void *stuck, pid_t pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    int error = process_each_number(path, check_thread, &(struct search){stuck, pid});

    /* A process that has ended has no folder. */
    return error == -ENOMEM ? error : 0;
}

int stuck_threads_find(struct stuck_threads *stuck, pid_t pid)
{
    return find_in_process(stuck, pid) ?: process_each_descendant(pid, find_in_process, stuck);
}

static const char *name_thread(pid_t tid, struct names *names)
{
    char comm[32];

    small_file_text(comm, sizeof(comm), "/proc/%d/comm", tid);
    return names_format(names, "%s (tid %d)", comm, tid) ?: "a thread";
}

const char *stuck_threads_stopped(const struct stuck_threads *stuck, size_t from,
                                  struct names *names)
{
    for (size_t i = from; i < stuck->count; i++)
        if (stuck->items[i].state == 'T')
            return names_format(names, "%s is stopped already, so that delay is not timed",
                                name_thread(stuck->items[i].tid, names));
    return NULL;
}

static const char *trouble_of(const struct stuck_thread *thread, struct names *names)
{
    char place[64];

    if (thread->state == 'T')
        return "is stopped; SIGCONT lets it go on";
    if (thread->holder)
        return names_format(names, "waits for a mutex that %s holds",
                            name_thread(thread->holder, names));
    small_file_text(place, sizeof(place), "/proc/%d/wchan", thread->tid);
    return names_format(names, "sleeps uninterruptibly in %s",
                        *place && *place != '0' ? place : "the kernel");
}

const char *stuck_threads_confirm(struct stuck_threads *stuck, struct names *names)
{
    size_t count = 0;

    vector_for_each (thread, stuck) {
        struct stuck_thread now = *thread;

        read_times(&now);
        if (*now.times && strcmp(now.times, thread->times) == 0)
            stuck->items[count++] = now;
    }
    stuck->count = count;
    if (!count)
        return NULL;
    return names_format(names, "%zu thread%s hung from before whylat came to the end: %s %s", count,
                        text_plural(count), name_thread(stuck->items->tid, names),
                        trouble_of(stuck->items, names) ?: "waits");
}
