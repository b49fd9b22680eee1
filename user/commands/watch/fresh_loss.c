#include "commands/watch/fresh_loss.h"

#include <errno.h>
#include <string.h>

#define MAX_THREADS 4096
#define MAX_CHARGES 128 /* of one thread; beyond that, the oldest of one cause are joined */

/* Time that the totals have. A NULL name stands for unexplained time. */
struct charge {
    const char *name;
    uint64_t start_ns; /* of its incident */
    uint64_t end_ns;
    uint64_t ns;
    uint8_t kind;
};

struct raised {
    uint64_t start_ns;
    uint32_t series;
};

struct thread_charges {
    VECTOR(struct charge) list;
    VECTOR(struct raised) open;
};

void fresh_loss_init(struct fresh_loss *loss)
{
    *loss = (struct fresh_loss){.threads = MAP_OF(uint32_t, struct thread_charges)};
}

static void forget_threads(struct fresh_loss *loss)
{
    struct thread_charges *thread = NULL;

    for (size_t cursor = 0; (thread = map_next(&loss->threads, &cursor, NULL));) {
        vector_free(&thread->list);
        vector_free(&thread->open);
    }
    map_free(&loss->threads);
}

void fresh_loss_free(struct fresh_loss *loss)
{
    forget_threads(loss);
    vector_free(&loss->causes);
}

static void make_room(struct thread_charges *thread)
{
    struct charge *oldest = thread->list.items;

    for (struct charge *next = oldest + 1; next < oldest + thread->list.count; next++) {
        if (next->name == oldest->name && next->kind == oldest->kind) {
            next->start_ns = MIN(next->start_ns, oldest->start_ns);
            next->end_ns = MAX(next->end_ns, oldest->end_ns);
            next->ns += oldest->ns;
            break;
        }
    }
    memmove(oldest, oldest + 1, --thread->list.count * sizeof(*oldest));
}

/* `known` of the thread's charges are from earlier incidents. Leaves the fresh part in `ns`. */
static int charge(struct thread_charges *thread, size_t known, struct charge wanted, uint64_t *ns)
{
    for (const struct charge *had = thread->list.items; had < thread->list.items + known; had++) {
        uint64_t overlap_ns =
            SATURATING_SUB(MIN(had->end_ns, wanted.end_ns), MAX(had->start_ns, wanted.start_ns));

        if (had->name == wanted.name && had->kind == wanted.kind)
            *ns = SATURATING_SUB(*ns, MIN(had->ns, overlap_ns));
    }
    wanted.ns = *ns;
    return *ns ? vector_push(&thread->list, wanted) : 0;
}

static int was_raised(struct thread_charges *thread, uint32_t series, const struct outlier *outlier)
{
    vector_for_each (raised, &thread->open) {
        if (raised->start_ns != outlier->start_ns || raised->series != series)
            continue;
        if (outlier->state != OUTLIER_OPEN)
            *raised = thread->open.items[--thread->open.count];
        return 1;
    }
    if (outlier->state != OUTLIER_OPEN || thread->open.count >= MAX_CHARGES)
        return 0;
    return vector_push(&thread->open, (struct raised){outlier->start_ns, series});
}

int fresh_loss_of(struct fresh_loss *loss, uint32_t series, const struct outlier *outlier,
                  struct outlier *fresh)
{
    if (loss->threads.count >= MAX_THREADS && !map_find(&loss->threads, &outlier->tid))
        forget_threads(loss);
    struct thread_charges *thread = map_insert(&loss->threads, &outlier->tid);
    struct charge wanted = {NULL, outlier->start_ns, outlier->start_ns + outlier->duration_ns, 0,
                            KIND_COUNT};

    *fresh = *outlier;
    if (!thread || vector_reserve(&loss->causes, outlier->causes.count))
        return -ENOMEM;
    while (thread->list.count > MAX_CHARGES)
        make_room(thread);
    size_t known = thread->list.count;
    int error = charge(thread, known, wanted, &fresh->unexplained_ns);

    fresh->excess_ns = fresh->unexplained_ns;
    loss->causes.count = 0;
    vector_for_each (cause, &outlier->causes) {
        struct cause *part = &loss->causes.items[loss->causes.count++];

        *part = *cause;
        wanted.name = cause->culprit.name;
        wanted.kind = cause->culprit.kind;
        error = error ?: charge(thread, known, wanted, &part->ns);
        fresh->excess_ns += part->ns;
    }
    fresh->causes = loss->causes;
    return error ?: was_raised(thread, series, outlier);
}
