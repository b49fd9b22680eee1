#include "commands/watch/fresh_loss.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "sources/series_table.h"

#define MAX_THREADS 4096
/* A longer span has no causes, so it cannot count an older delay again. */
#define KEPT_NS SERIES_LONGEST_HOLD_NS
#define SWEEP_PERIOD_NS NS_PER_SECOND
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
    uint64_t counted_ns;
    uint32_t series;
};

struct thread_charges {
    VECTOR(struct charge) list;
    VECTOR(struct raised) open;
    uint64_t last_ns;
};

void fresh_loss_init(struct fresh_loss *loss)
{
    *loss = (struct fresh_loss){.threads = MAP_OF(uint32_t, struct thread_charges)};
}

static void free_charges(struct thread_charges *thread)
{
    vector_free(&thread->list);
    vector_free(&thread->open);
}

static void forget_threads(struct fresh_loss *loss)
{
    struct thread_charges *thread = NULL;

    for (size_t cursor = 0; (thread = map_next(&loss->threads, &cursor, NULL));)
        free_charges(thread);
    map_free(&loss->threads);
}

void fresh_loss_free(struct fresh_loss *loss)
{
    forget_threads(loss);
    vector_free(&loss->causes);
}

/* A server that forks would otherwise fill the table with threads that are gone. */
static bool free_if_quiet(UNUSED const void *tid, void *value, const void *now_ns)
{
    struct thread_charges *thread = value;

    if (thread->open.count || thread->last_ns + KEPT_NS > *(const uint64_t *)now_ns)
        return false;
    free_charges(thread);
    return true;
}

static void forget_quiet_threads(struct fresh_loss *loss, uint64_t now_ns)
{
    if (now_ns < loss->swept_ns + SWEEP_PERIOD_NS)
        return;
    loss->swept_ns = now_ns;
    map_remove_if(&loss->threads, free_if_quiet, &now_ns);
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

/* `cause` is NULL for the unexplained time. */
static struct charge charge_of(const struct outlier *outlier, const struct cause *cause)
{
    return (struct charge){cause ? cause->culprit.name : NULL, outlier->start_ns,
                           outlier->start_ns + outlier->duration_ns,
                           cause ? cause->ns : outlier->unexplained_ns,
                           cause ? cause->culprit.kind : KIND_COUNT};
}

static uint64_t fresh_part(const struct thread_charges *thread, struct charge wanted)
{
    vector_for_each (had, &thread->list) {
        uint64_t overlap_ns =
            SATURATING_SUB(MIN(had->end_ns, wanted.end_ns), MAX(had->start_ns, wanted.start_ns));

        if (had->name == wanted.name && had->kind == wanted.kind)
            wanted.ns = SATURATING_SUB(wanted.ns, MIN(had->ns, overlap_ns));
    }
    return wanted.ns;
}

static int add_charges(struct thread_charges *thread, const struct outlier *fresh)
{
    int error = fresh->unexplained_ns ? vector_push(&thread->list, charge_of(fresh, NULL)) : 0;

    vector_for_each (cause, &fresh->causes)
        error = error ?: cause->ns ? vector_push(&thread->list, charge_of(fresh, cause)) : 0;
    return error;
}

/*
 * A verdict can change between a hang and its end, and a counter cannot fall. So the new causes
 * get only the time that the iteration has lost since, the largest first.
 */
static void keep_within(struct outlier *fresh, uint64_t room_ns)
{
    uint64_t surplus_ns = SATURATING_SUB(fresh->excess_ns, room_ns);

    fresh->excess_ns -= surplus_ns;
    for (size_t i = fresh->causes.count + 1; i-- > 0;) {
        uint64_t *ns =
            i == fresh->causes.count ? &fresh->unexplained_ns : &fresh->causes.items[i].ns;
        uint64_t cut_ns = MIN(*ns, surplus_ns);

        *ns -= cut_ns;
        surplus_ns -= cut_ns;
    }
}

static int follow_hang(struct thread_charges *thread, uint32_t series, struct outlier *fresh,
                       uint64_t excess_ns)
{
    vector_for_each (raised, &thread->open) {
        if (raised->start_ns != fresh->start_ns || raised->series != series)
            continue;
        keep_within(fresh, SATURATING_SUB(excess_ns, raised->counted_ns));
        raised->counted_ns += fresh->excess_ns;
        if (fresh->state != OUTLIER_OPEN)
            *raised = thread->open.items[--thread->open.count];
        return 1;
    }
    if (fresh->state != OUTLIER_OPEN || thread->open.count >= MAX_CHARGES)
        return 0;
    return vector_push(&thread->open, (struct raised){fresh->start_ns, fresh->excess_ns, series});
}

int fresh_loss_of(struct fresh_loss *loss, uint32_t series, const struct outlier *outlier,
                  struct outlier *fresh)
{
    uint64_t end_ns = outlier->start_ns + outlier->duration_ns;

    forget_quiet_threads(loss, end_ns);
    if (loss->threads.count >= MAX_THREADS && !map_find(&loss->threads, &outlier->tid))
        forget_threads(loss);
    struct thread_charges *thread = map_insert(&loss->threads, &outlier->tid);

    *fresh = *outlier;
    if (!thread || vector_reserve(&loss->causes, outlier->causes.count))
        return -ENOMEM;
    thread->last_ns = MAX(thread->last_ns, end_ns);
    while (thread->list.count > MAX_CHARGES)
        make_room(thread);
    fresh->excess_ns = fresh->unexplained_ns = fresh_part(thread, charge_of(outlier, NULL));
    loss->causes.count = 0;
    vector_for_each (cause, &outlier->causes) {
        struct cause *part = &loss->causes.items[loss->causes.count++];

        *part = *cause;
        part->ns = fresh_part(thread, charge_of(outlier, cause));
        fresh->excess_ns += part->ns;
    }
    fresh->causes = loss->causes;
    int was_raised = follow_hang(thread, series, fresh, outlier->excess_ns);

    return add_charges(thread, fresh) ?: was_raised;
}
