#include "measure/perfetto_export.h"

#include "base/clock.h"
#include "base/log.h"
#include "explain/clock_map.h"
#include "output/perfetto/perfetto.h"

/* A peer's events are recorded after the local ones of their time, and never this long before. */
#define CHUNK_MARGIN_NS NS_PER_SECOND

struct conversion {
    struct clock_map clocks;
    struct perfetto *perfetto;
    bool left_peer_out;
};

static int learn_clocks(void *context, const struct event *event)
{
    return clock_map_add(context, event);
}

static uint64_t local_ns(void *clocks, uint64_t remote_ns)
{
    return clock_map_local_ns(clocks, remote_ns);
}

static int convert(void *context, const struct event *event)
{
    struct conversion *conversion = context;

    if (event->participant == PARTICIPANT_LOCAL ||
        (event->participant == PARTICIPANT_PEER && clock_map_is_known(&conversion->clocks)))
        return perfetto_add(conversion->perfetto, event);
    conversion->left_peer_out |= event->type == EVENT_SPAN;
    return 0;
}

/* One outlier is shown with its own length of time to either side. */
static void choose_time(const struct report *report, const struct analysis_options *narrowing,
                        struct perfetto_options *options)
{
    options->from_ns = narrowing->from_ns;
    options->to_ns = narrowing->to_ns ? narrowing->to_ns : UINT64_MAX;
    if (!narrowing->one_iteration)
        return;
    options->from_ns = UINT64_MAX;
    options->to_ns = 0;
    vector_for_each (result, &report->results) {
        vector_for_each (outlier, &result->outliers) {
            uint64_t from_ns = SATURATING_SUB(outlier->start_ns, outlier->duration_ns);

            options->from_ns = MIN(options->from_ns, from_ns);
            options->to_ns = MAX(options->to_ns, outlier->start_ns + 2 * outlier->duration_ns);
        }
    }
}

static int convert_all(struct conversion *conversion, struct recording *recording,
                       struct names *names, struct perfetto_options *options)
{
    int error = 0;

    if (options->report->participants.count > 1)
        error =
            recording_replay(recording, &(struct feed){{learn_clocks, &conversion->clocks}, names});
    clock_map_settle(&conversion->clocks);
    options->local_ns = local_ns;
    options->context = &conversion->clocks;
    conversion->perfetto = error ? NULL : perfetto_new(options);
    if (!conversion->perfetto)
        return error ? error : -ENOMEM;
    error = recording_replay_from(recording, SATURATING_SUB(options->from_ns, CHUNK_MARGIN_NS),
                                  &(struct feed){{convert, conversion}, names});
    int finish_error = perfetto_finish(conversion->perfetto);
    if (conversion->left_peer_out)
        log_warning("the Perfetto trace lacks the peer: nothing relates its clock to this host's");
    return error ? error : finish_error;
}

int perfetto_export(FILE *out, struct recording *recording, const struct report *report,
                    const struct analysis_options *narrowing)
{
    struct perfetto_options options = {.out = out, .report = report};
    struct conversion *conversion = calloc(1, sizeof(*conversion));
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);

    choose_time(report, narrowing, &options);
    int error = conversion && names ? convert_all(conversion, recording, names, &options) : -ENOMEM;
    if (conversion)
        clock_map_free(&conversion->clocks);
    free(conversion);
    names_free(names);
    return error;
}
