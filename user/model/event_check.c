#include "model/event_check.h"

/* 36 years of uptime; sums of a few such instants still fit. */
#define TIME_LIMIT_NS (1ULL << 60)

static bool in_order(uint64_t start_ns, uint64_t end_ns)
{
    return start_ns <= end_ns && end_ns < TIME_LIMIT_NS;
}

static bool iteration_is_sound(const struct iteration *iteration)
{
    return iteration->start_ns <= iteration->middle_ns &&
           iteration->backlog_ns <= iteration->middle_ns - iteration->start_ns &&
           in_order(iteration->middle_ns, iteration->end_ns) && iteration->index < INT64_MAX - 1;
}

bool event_is_sound(const struct event *event, size_t series_count)
{
    bool local = event->participant == PARTICIPANT_LOCAL;

    if (event->participant >= MAX_PARTICIPANTS)
        return false;
    switch (event->type) {
    case EVENT_SPAN:
        return event->span.kind < KIND_COUNT && in_order(event->span.start_ns, event->span.end_ns);
    case EVENT_GAP:
        return in_order(event->gap.start_ns, event->gap.end_ns);
    case EVENT_ITERATION:
        return iteration_is_sound(&event->iteration) && event->iteration.series < series_count;
    case EVENT_SAMPLE:
        return event->sample.time_ns < TIME_LIMIT_NS;
    case EVENT_LOSS:
        return in_order(event->loss.start_ns, event->loss.end_ns);
    case EVENT_SYNC:
        return event->sync.keep_from_ns < TIME_LIMIT_NS;
    case EVENT_SERIES:
        return local && event->series.id <= series_count && event->series.id < MAX_SERIES &&
               event->series.shape < SHAPE_COUNT;
    case EVENT_LATENCY:
        return local && event->latency.series < series_count && event->latency.histogram;
    case EVENT_FACT:
        return event->fact.key;
    case EVENT_NOTE:
        return event->note;
    case EVENT_COUNTER:
        return event->counter.name && event->counter.role < COUNTER_ROLE_COUNT &&
               in_order(event->counter.start_ns, event->counter.end_ns);
    case EVENT_ROW:
        return local && event->row;
    case EVENT_PARTICIPANT:
        return event->described.host <= event->participant &&
               event->described.clock <= event->participant && event->described.role < ROLE_COUNT;
    case EVENT_PAUSE:
        return local && event->pause.series < series_count &&
               in_order(event->pause.start_ns, event->pause.end_ns);
    default:
        return event->type < EVENT_TYPE_COUNT;
    }
}
