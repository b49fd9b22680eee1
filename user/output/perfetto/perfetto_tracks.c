#include "output/perfetto/perfetto_tracks.h"

#include <errno.h>
#include <string.h>

#include "base/format.h"
#include "model/scope.h"

/* When there are more, all are closed, and those still in use are described again. */
#define MAX_OPEN_TRACKS 65536
#define RANKS_OF_A_ROLE (1 << 24)

struct open_track {
    uint64_t id; /* of instants and values; slices have lanes */
    struct lanes lanes;
};

void tracks_start(struct tracks *tracks, FILE *out, const struct report *report)
{
    *tracks = (struct tracks){
        .stream.file = out,
        .writer = {.out = &tracks->stream},
        .report = report,
        .by_key = MAP_OF(struct track_key, struct open_track),
    };
}

static uint64_t host_id(struct tracks *tracks, unsigned participant)
{
    const char *host = facts_get(report_facts(tracks->report, participant), FACT_HOSTNAME);
    char name[160];

    if (!tracks->host_ids[participant]) {
        tracks->host_ids[participant] = ++tracks->writer.last_id;
        snprintf(name, sizeof(name), "%s (%s)", host && strlen(host) < 128 ? host : "host",
                 side_name(participant));
        perfetto_put_track(
            tracks->writer.out,
            &(struct perfetto_track){.id = tracks->host_ids[participant], .name = name});
    }
    return tracks->host_ids[participant];
}

static void name_series_track(FILE *out, const struct report *report, const struct track_key *key)
{
    static const char *const titles[] = {"worst outliers", "their causes", "latency"};
    const char *narrowed = scope_of(report).words;

    fputs(titles[key->role], out);
    if (key->role == TRACK_OUTLIERS && narrowed)
        fprintf(out, " %s", narrowed);
    if (report->results.count > 1 && report_result(report, key->number)) {
        const struct series *series = &report_result(report, key->number)->series;
        struct formatted size = format_bytes(series->message_bytes);

        fprintf(out, ": %s", series->name ? series->name : size.text);
    }
}

static char *name_track(const struct report *report, const struct track_key *key)
{
    static const char *const of_thread[] = {"iterations", "clock gaps", "off its CPU",
                                            "chains of waits"};
    char *name = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&name, &size);

    if (!out)
        return NULL;
    if (key->role <= TRACK_LATENCY)
        name_series_track(out, report, key);
    else if (key->role == TRACK_LOSSES)
        fputs("lost events", out);
    else if (key->role <= TRACK_WAITS)
        fprintf(out, "thread %u: %s", key->number, of_thread[key->role - TRACK_ITERATIONS]);
    else if (key->role <= TRACK_SAMPLES)
        fprintf(out, "cpu %u%s", key->number, key->role == TRACK_SAMPLES ? ": samples" : "");
    else
        fputs(key->name ? key->name : "counter", out);
    fclose(out);
    return name;
}

static struct open_track *open_track(struct tracks *tracks, const struct track_key *key,
                                     enum perfetto_track_type type)
{
    if (tracks->latest && track_key_same(key, &tracks->latest_key))
        return tracks->latest;
    struct open_track *track = tracks->latest = map_find(&tracks->by_key, key);

    tracks->latest_key = *key;
    if (track)
        return track;
    if (tracks->by_key.count == MAX_OPEN_TRACKS)
        tracks_close(tracks);
    char *name = name_track(tracks->report, key);
    track = name ? map_insert(&tracks->by_key, key) : NULL;
    if (!track) {
        free(name);
        return NULL;
    }
    track->lanes.track = (struct perfetto_track){
        .parent = host_id(tracks, key->participant),
        .name = name,
        .rank = (int32_t)(key->role * RANKS_OF_A_ROLE + key->number % RANKS_OF_A_ROLE),
        .type = type,
    };
    return track;
}

static uint64_t id_of(struct tracks *tracks, const struct track_key *key,
                      enum perfetto_track_type type)
{
    struct open_track *track = open_track(tracks, key, type);

    if (track && !track->id)
        track->id = lanes_describe(&tracks->writer, &track->lanes);
    return track ? track->id : 0;
}

struct lanes *tracks_lanes(struct tracks *tracks, struct track_key key)
{
    struct open_track *track = open_track(tracks, &key, PERFETTO_SLICES);

    return track ? &track->lanes : NULL;
}

int tracks_put_slice(struct tracks *tracks, struct track_key key, uint64_t start_ns,
                     uint64_t end_ns, const struct perfetto_label *label)
{
    struct lanes *lanes = tracks_lanes(tracks, key);

    return lanes ? lanes_put(&tracks->writer, lanes, start_ns, end_ns, label) : -ENOMEM;
}

int tracks_put_instant(struct tracks *tracks, struct track_key key, uint64_t time_ns,
                       const struct perfetto_label *label)
{
    uint64_t id = id_of(tracks, &key, PERFETTO_SLICES);

    if (id)
        perfetto_put_instant(tracks->writer.out, id, time_ns, label);
    return id ? 0 : -ENOMEM;
}

int tracks_put_value(struct tracks *tracks, struct track_key key, uint64_t time_ns, uint64_t value)
{
    uint64_t id =
        id_of(tracks, &key, key.role == TRACK_LATENCY ? PERFETTO_NANOSECONDS : PERFETTO_COUNTS);

    if (id)
        perfetto_put_value(tracks->writer.out, id, time_ns, value);
    return id ? 0 : -ENOMEM;
}

void tracks_close(struct tracks *tracks)
{
    struct open_track *track = NULL;

    for (size_t cursor = 0; (track = map_next(&tracks->by_key, &cursor, NULL));) {
        lanes_close(&tracks->writer, &track->lanes);
        free((char *)track->lanes.track.name);
    }
    map_free(&tracks->by_key);
    tracks->latest = NULL;
    perfetto_flush(&tracks->stream);
}
