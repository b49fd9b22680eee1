#include "measure/loop_reader.h"

void loop_reader_begin(struct loop_reader *reader, uint32_t series)
{
    loop_ring_release(reader->ring, loop_ring_unread(reader->ring));
    reader->sync = (struct sync){.next_index = INT64_MIN, .series = series};
    reader->late_threshold_ns = reader->late_gap_floor_ns = 0;
}

static struct iteration iteration_of(const struct loop_reader *reader,
                                     const struct loop_record *record)
{
    bool late_slow =
        reader->late_threshold_ns && record->end_ns - record->start_ns > reader->late_threshold_ns;

    return (struct iteration){
        .index = record->index,
        .start_ns = record->start_ns,
        .middle_ns = record->middle_ns,
        .end_ns = record->end_ns,
        .backlog_ns = record->backlog_ns,
        .series = reader->sync.series,
        .tid = reader->tid,
        .cpu = reader->cpu,
        .flags = (uint16_t)(record->flags | (late_slow ? ITERATION_SLOW : 0)),
    };
}

static int send_record(struct loop_reader *reader, const struct loop_record *record,
                       const struct sink *sink)
{
    struct event event = {.participant = reader->participant};

    switch (record->type) {
    case LOOP_ITERATION:
        event.type = EVENT_ITERATION;
        event.iteration = iteration_of(reader, record);
        reader->sync.keep_from_ns = record->end_ns;
        reader->saw_slow |= event.iteration.flags & ITERATION_SLOW;
        reader->sync.next_index = record->index + 1;
        break;
    case LOOP_GAP:
        if (record->end_ns - record->start_ns <= reader->late_gap_floor_ns)
            return 0;
        event.type = EVENT_GAP;
        event.gap = (struct gap){record->start_ns, record->end_ns, reader->tid};
        break;
    case LOOP_LOSS:
        event.type = EVENT_LOSS;
        event.loss = (struct loss){record->start_ns, record->end_ns, (uint64_t)record->index,
                                   LOSS_ITERATION_RECORDS};
        break;
    case LOOP_TROUBLE:
        event.type = EVENT_COUNTER;
        event.counter = (struct counter){
            names_intern(reader->names,
                         record->flags == COUNTER_RETRY ? "retransmissions" : "lost datagrams"),
            record->start_ns, record->end_ns, (uint64_t)record->index, (uint8_t)record->flags};
        break;
    case LOOP_ARRIVAL:
        event.type = EVENT_SPAN;
        event.span = (struct span){record->start_ns,
                                   record->end_ns,
                                   names_intern(reader->names, NAME_COMPLETION_INTERRUPT),
                                   .tid = reader->tid,
                                   .cpu = reader->cpu,
                                   .kind = KIND_BLOCKED};
        break;
    default:
        reader->sync.keep_from_ns = record->end_ns;
        return 0;
    }
    return sink_send(sink, &event);
}

long loop_reader_drain(struct loop_reader *reader, const struct sink *sink)
{
    uint32_t count = loop_ring_unread(reader->ring);
    int error = 0;

    reader->saw_slow = false;
    for (uint32_t i = 0; i < count && !error; i++)
        error = send_record(reader, loop_ring_at(reader->ring, i), sink);
    loop_ring_release(reader->ring, count);
    return error ? error : (long)count;
}
