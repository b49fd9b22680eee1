#include "explain/job/meetings.h"

#include <errno.h>

#define MOST_ALSO 64

struct step_ref call_of(const struct job_log *log, struct step_ref step)
{
    for (int i = 0; i < MOST_ALSO && step.index && job_log_step(log, step)->type == MPI_STEP_ALSO;
         i++)
        step.index--;
    return step;
}

uint64_t step_caused_ns(const struct job_log *log, const struct job_step *step)
{
    uint64_t ns = 0;

    for (uint32_t i = 0; i < step->cause_count; i++)
        ns += log->causes.items[step->first_cause + i].ns;
    return ns;
}

static int by_meeting(const void *left, const void *right)
{
    const struct attendance *a = left;
    const struct attendance *b = right;

    return COMPARE(a->channel, b->channel) ?: COMPARE(a->sequence, b->sequence) ?:
           COMPARE(a->step.rank, b->step.rank) ?: COMPARE(a->step.index, b->step.index);
}

static void add_waiter(struct meeting *meeting, const struct job_log *log, struct step_ref call)
{
    const struct job_step *step = job_log_step(log, call);
    uint64_t held_ns = step_caused_ns(log, step);

    if (!meeting->waiter_count++)
        meeting->longest = meeting->shortest = call;
    meeting->waiter_sum += call.rank;
    if (step->ns > job_log_step(log, meeting->longest)->ns)
        meeting->longest = call;
    if (step->ns < job_log_step(log, meeting->shortest)->ns)
        meeting->shortest = call;
    if (held_ns > (is_step(meeting->most_held)
                       ? step_caused_ns(log, job_log_step(log, meeting->most_held))
                       : 0))
        meeting->most_held = call;
}

static int list_attendances(struct meetings *meetings, const struct job_log *log)
{
    if (vector_reserve(&meetings->attendances, log->step_count))
        return -ENOMEM;
    for (uint32_t number = 0; number < log->ranks.count; number++) {
        const struct job_rank *rank = &log->ranks.items[number];

        for (uint32_t index = 0; index < rank->steps.count && !rank->is_unsure; index++) {
            const struct job_step *step = &rank->steps.items[index];

            if (step->channel && step->type != MPI_STEP_STRETCH)
                meetings->attendances.items[meetings->attendances.count++] =
                    (struct attendance){step->channel, step->sequence, {number, index}};
        }
    }
    vector_sort(&meetings->attendances, by_meeting);
    return 0;
}

int meetings_join(struct meetings *meetings, struct job_log *log)
{
    int error = list_attendances(meetings, log);

    for (uint32_t i = 0; i < meetings->attendances.count && !error; i++) {
        const struct attendance *one = &meetings->attendances.items[i];
        struct job_step *step = job_log_step(log, one->step);
        struct step_ref call = call_of(log, one->step);

        if ((!i || one[-1].channel != one->channel || one[-1].sequence != one->sequence) &&
            vector_push(&meetings->list,
                        (struct meeting){i, .longest = NO_STEP, .shortest = NO_STEP,
                                         .most_held = NO_STEP, .last = NO_STEP}))
            return -ENOMEM;
        step->meeting = (uint32_t)meetings->list.count - 1;
        meetings->list.items[step->meeting].count++;
        if (job_log_step(log, call)->type == MPI_STEP_CALL)
            add_waiter(&meetings->list.items[step->meeting], log, call);
    }
    return error;
}

void meetings_free(struct meetings *meetings)
{
    vector_free(&meetings->attendances);
    vector_free(&meetings->list);
}
