#include "output/perfetto/perfetto_lanes.h"

#include <errno.h>
#include <stdbool.h>

/* Bounds the search; a track that needs more starts afresh. */
#define MAX_LANES 64

static void advance(struct packet_stream *out, struct lane *lane, uint64_t time_ns)
{
    while (lane->depth && lane->ends_ns[lane->depth - 1] <= time_ns) {
        lane->now_ns = lane->ends_ns[--lane->depth];
        perfetto_put_end(out, lane->id, lane->now_ns);
    }
}

static bool fits(struct packet_stream *out, struct lane *lane, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns < lane->now_ns)
        return false;
    advance(out, lane, start_ns);
    return !lane->depth || (lane->depth < LANE_DEPTH && end_ns <= lane->ends_ns[lane->depth - 1]);
}

uint64_t lanes_describe(struct lane_writer *writer, const struct lanes *lanes)
{
    struct perfetto_track track = lanes->track;

    track.id = ++writer->last_id;
    perfetto_put_track(writer->out, &track);
    return track.id;
}

static struct lane *add_lane(struct lane_writer *writer, struct lanes *lanes)
{
    if (lanes->list.count == MAX_LANES)
        lanes_close(writer, lanes);
    if (vector_push(&lanes->list, (struct lane){.id = lanes_describe(writer, lanes)}))
        return NULL;
    return &lanes->list.items[lanes->list.count - 1];
}

static struct lane *lane_for(struct lane_writer *writer, struct lanes *lanes, uint64_t start_ns,
                             uint64_t end_ns)
{
    vector_for_each (lane, &lanes->list)
        if (fits(writer->out, lane, start_ns, end_ns))
            return lane;
    return add_lane(writer, lanes);
}

int lanes_put(struct lane_writer *writer, struct lanes *lanes, uint64_t start_ns, uint64_t end_ns,
              const struct perfetto_label *label)
{
    struct lane *chosen = lane_for(writer, lanes, start_ns, end_ns);

    if (!chosen)
        return -ENOMEM;
    chosen->now_ns = start_ns;
    chosen->ends_ns[chosen->depth++] = end_ns;
    perfetto_put_begin(writer->out, chosen->id, start_ns, label);
    return 0;
}

void lanes_close(const struct lane_writer *writer, struct lanes *lanes)
{
    vector_for_each (lane, &lanes->list)
        advance(writer->out, lane, UINT64_MAX);
    vector_free(&lanes->list);
}
