#include "explain/report_extras.h"

#define MAX_FACTS 4096
#define MAX_NOTES 256
#define MAX_COUNTERS 256
#define MAX_ROWS (1U << 20)

static int lose(struct report *report, uint64_t count)
{
    report->lost_events += MIN(count, UINT64_MAX - report->lost_events);
    return 0;
}

static int add_note(struct report *report, struct note note)
{
    vector_for_each (known, &report->notes)
        if (known->text == note.text && known->side == note.side)
            return 0;
    return report->notes.count < MAX_NOTES ? vector_push(&report->notes, note) : lose(report, 1);
}

static int add_counter(struct report *report, const struct counter *counter, uint8_t side)
{
    vector_for_each (known, &report->counters) {
        if (known->name == counter->name && known->side == side) {
            known->increase += counter->increase;
            return 0;
        }
    }
    if (report->counters.count >= MAX_COUNTERS)
        return lose(report, 1);
    return vector_push(&report->counters, (struct counter_total){counter->name, counter->increase,
                                                                 counter->role, side});
}

int report_extras_add(struct report *report, const struct event *event)
{
    struct facts *facts = &report->facts[event->side];

    switch (event->type) {
    case EVENT_LOSS:
        return lose(report, event->loss.count);
    case EVENT_FACT:
        return facts->list.count < MAX_FACTS || facts_get(facts, event->fact.key)
                   ? facts_set(facts, event->fact)
                   : lose(report, 1);
    case EVENT_NOTE:
        return event->note ? add_note(report, (struct note){event->note, event->side}) : 0;
    case EVENT_COUNTER:
        return add_counter(report, &event->counter, event->side);
    case EVENT_ROW:
        return report->rows.count < MAX_ROWS ? vector_push(&report->rows, *event->row)
                                             : lose(report, 1);
    default:
        return 0;
    }
}
