#include "explain/report_extras.h"

#define MAX_FACTS 4096
#define MAX_NOTES 256
#define MAX_COUNTERS 256
#define MAX_ROWS (1U << 20)

static int overflow(struct report *report)
{
    losses_add(&report->losses, LOSS_TABLE_FULL, 1);
    return 0;
}

static int add_note(struct report *report, struct note note)
{
    vector_for_each (known, &report->notes)
        if (known->text == note.text && known->participant == note.participant)
            return 0;
    return report->notes.count < MAX_NOTES ? vector_push(&report->notes, note) : overflow(report);
}

static int add_counter(struct report *report, const struct counter *counter, uint16_t participant)
{
    vector_for_each (known, &report->counters) {
        if (known->name == counter->name && known->participant == participant) {
            known->increase += counter->increase;
            return 0;
        }
    }
    if (report->counters.count >= MAX_COUNTERS)
        return overflow(report);
    return vector_push(&report->counters, (struct counter_total){counter->name, counter->increase,
                                                                 counter->role, participant});
}

int report_extras_add(struct report *report, const struct event *event)
{
    const struct facts *facts = report_facts(report, event->participant);

    switch (event->type) {
    case EVENT_LOSS:
        losses_add(&report->losses, event->loss.reason, event->loss.count);
        return 0;
    case EVENT_PARTICIPANT:
        return members_add(&report->participants, event);
    case EVENT_FACT:
        return facts->list.count < MAX_FACTS || facts_get(facts, event->fact.key)
                   ? members_add(&report->participants, event)
                   : overflow(report);
    case EVENT_NOTE:
        return add_note(report, (struct note){event->note, event->participant});
    case EVENT_COUNTER:
        return add_counter(report, &event->counter, event->participant);
    case EVENT_ROW:
        return report->rows.count < MAX_ROWS ? vector_push(&report->rows, *event->row)
                                             : overflow(report);
    default:
        return 0;
    }
}
