#include "output/perfetto/perfetto_job.h"

#include <errno.h>

#include "model/job.h"
#include "output/perfetto/perfetto_packets.h"

/* A delay may lie inside a wait, or reach out of it, so each has a track of its own. */
enum lane {
    LANE_GROUP,
    LANE_DELAYS,
    LANE_WAITS,
    LANE_COUNT
};

struct job_trace {
    struct packet_stream packets;
    bool has_tracks[]; /* by rank */
};

static uint64_t track_of(struct job_trace *trace, uint32_t rank, enum lane lane)
{
    uint64_t group = 1 + (uint64_t)rank * LANE_COUNT;
    char name[32];

    if (trace->has_tracks[rank])
        return group + lane;
    trace->has_tracks[rank] = true;
    snprintf(name, sizeof(name), "rank %u", rank);
    const struct perfetto_track tracks[] = {
        {group, 0, name, (int32_t)rank, PERFETTO_GROUP},
        {group + LANE_DELAYS, group, "held others up", LANE_DELAYS, PERFETTO_SLICES},
        {group + LANE_WAITS, group, "waited longest", LANE_WAITS, PERFETTO_SLICES}};

    for (size_t i = 0; i < ARRAY_SIZE(tracks); i++)
        perfetto_put_track(&trace->packets, &tracks[i]);
    return group + lane;
}

static void put_slice(struct job_trace *trace, uint64_t track, uint64_t start_ns, uint64_t ns,
                      const struct perfetto_label *label)
{
    perfetto_put_begin(&trace->packets, track, start_ns, label);
    perfetto_put_end(&trace->packets, track, start_ns + ns);
}

int perfetto_job_write(FILE *out, const struct report *report)
{
    struct job_trace *trace = calloc(1, sizeof(*trace) + report->job->rank_count);
    char text[512];

    if (!trace)
        return -ENOMEM;
    trace->packets.file = out;
    vector_for_each (delay, &report->job->delays) {
        const struct culprit *culprit = &delay->culprit;

        put_slice(trace, track_of(trace, culprit->rank - 1, LANE_DELAYS), delay->start_ns,
                  delay->lost_ns,
                  &(struct perfetto_label){
                      culprit_describe(culprit, text, sizeof(text)), kind_name(culprit->kind),
                      .arguments = {{"host", .text = report_host(report, culprit->participant)},
                                    {"call_site", .text = culprit->call_site},
                                    {"cost_ns", .number = delay->cost_ns}}});
    }
    vector_for_each (result, &report->results) {
        vector_for_each (outlier, &result->outliers) {
            const char *cause =
                outlier->causes.count
                    ? culprit_describe(&outlier->causes.items->culprit, text, sizeof(text))
                    : NULL;

            put_slice(
                trace, track_of(trace, outlier->rank - 1, LANE_WAITS), outlier->start_ns,
                outlier->duration_ns,
                &(struct perfetto_label){result->series.name, "outlier",
                                         .arguments = {{"cause", .text = cause},
                                                       {"cost_ns", .number = outlier->excess_ns}}});
        }
    }
    perfetto_flush(&trace->packets);
    free(trace);
    return 0;
}
