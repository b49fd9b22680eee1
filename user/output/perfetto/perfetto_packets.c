#include "output/perfetto/perfetto_packets.h"

#include <perfetto.pb-c.h>
#include <string.h>

#include "base/macros.h"

struct stream_buffer {
    ProtobufCBuffer base;
    FILE *out;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    fwrite_unlocked(bytes, 1, size, ((struct stream_buffer *)buffer)->out);
}

static void put_packet(FILE *out, Perfetto__Packet *packet)
{
    struct stream_buffer buffer = {{append}, out};
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet->has_sequence = 1;
    packet->sequence = 1;
    trace.n_packets = 1;
    trace.packets = &packet;
    perfetto__trace__pack_to_buffer(&trace, &buffer.base);
}

void perfetto_put_track(FILE *out, const struct perfetto_track *track)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    Perfetto__Track message = PERFETTO__TRACK__INIT;
    Perfetto__Counter counter = PERFETTO__COUNTER__INIT;

    message.has_id = message.has_rank = 1;
    message.id = track->id;
    message.rank = track->rank;
    message.has_parent = track->parent != 0;
    message.parent = track->parent;
    message.name = (char *)track->name;
    message.has_child_order = track->type == PERFETTO_GROUP;
    message.child_order = PERFETTO__TRACK__ORDER__BY_RANK;
    counter.has_unit = 1;
    counter.unit = track->type == PERFETTO_COUNTS ? PERFETTO__COUNTER__UNIT__COUNT
                                                  : PERFETTO__COUNTER__UNIT__NANOSECONDS;
    if (track->type == PERFETTO_COUNTS || track->type == PERFETTO_NANOSECONDS)
        message.counter = &counter;
    packet.track = &message;
    put_packet(out, &packet);
}

static void put_event(FILE *out, uint64_t track, uint64_t time_ns, Perfetto__Event__Type type,
                      Perfetto__Event *event)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;

    event->has_type = event->has_track = packet.has_time_ns = 1;
    event->type = type;
    event->track = track;
    packet.time_ns = time_ns;
    packet.event = event;
    put_packet(out, &packet);
}

static void annotate(Perfetto__Annotation *annotation, const struct perfetto_argument *argument)
{
    perfetto__annotation__init(annotation);
    annotation->name = (char *)argument->name;
    annotation->text = (char *)argument->text;
    annotation->has_address = !argument->text && strcmp(argument->name, "address") == 0;
    annotation->has_number = !argument->text && !annotation->has_address;
    annotation->address = annotation->number = argument->number;
}

static void put_labelled(FILE *out, uint64_t track, uint64_t time_ns, Perfetto__Event__Type type,
                         const struct perfetto_label *label)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    Perfetto__Annotation annotations[PERFETTO_MAX_ARGUMENTS];
    Perfetto__Annotation *used[PERFETTO_MAX_ARGUMENTS];
    char *category = (char *)label->category;

    for (size_t i = 0; i < ARRAY_SIZE(annotations); i++) {
        if (label->arguments[i].text || label->arguments[i].number) {
            annotate(&annotations[i], &label->arguments[i]);
            used[event.n_annotations++] = &annotations[i];
        }
    }
    event.annotations = used;
    event.name = (char *)label->name;
    event.n_categories = 1;
    event.categories = &category;
    put_event(out, track, time_ns, type, &event);
}

void perfetto_put_begin(FILE *out, uint64_t track, uint64_t time_ns,
                        const struct perfetto_label *label)
{
    put_labelled(out, track, time_ns, PERFETTO__EVENT__TYPE__BEGIN, label);
}

void perfetto_put_instant(FILE *out, uint64_t track, uint64_t time_ns,
                          const struct perfetto_label *label)
{
    put_labelled(out, track, time_ns, PERFETTO__EVENT__TYPE__INSTANT, label);
}

void perfetto_put_end(FILE *out, uint64_t track, uint64_t time_ns)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;

    put_event(out, track, time_ns, PERFETTO__EVENT__TYPE__END, &event);
}

void perfetto_put_value(FILE *out, uint64_t track, uint64_t time_ns, uint64_t value)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;

    event.has_value = 1;
    event.value = (int64_t)MIN(value, (uint64_t)INT64_MAX);
    put_event(out, track, time_ns, PERFETTO__EVENT__TYPE__COUNTER, &event);
}
