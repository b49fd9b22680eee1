#include "measure/loop_sampling.h"

#include <errno.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/map.h"
#include "host/pmu_parse.h"
#include "sources/sampler/sampler.h"
#include "symbols/symbolizer.h"

#define RING_BYTES (512U << 10)

struct loop_sampling {
    struct sampler *sampler;
    struct symbolizer *symbolizer;
    struct map lone_threads; /* a set of tids, whose mappings were learnt under that id */
    const struct feed *feed; /* of the drain in progress */
    uint64_t drained_ns;
    uint64_t lost_sent[SAMPLER_PARTICIPANTS];
};

static int open_sampler(const struct loop_sampling_options *options, struct sampler **sampler)
{
    struct pmu_events events = {0};
    struct failure failure = {0};
    const struct sampler_options sampler_options = {
        .events = &events,
        .request = {.period = options->period, .frequency = options->frequency},
        .ring_bytes = RING_BYTES,
    };

    if (options->event) {
        if (pmu_event_parse(PMU_DEVICES, options->event, &events.list[0], &failure))
            return failure_log(&failure);
        events.count = 1;
    }
    return sampler_open(&sampler_options, sampler);
}

int loop_sampling_open(const struct loop_sampling_options *options, struct loop_sampling **sampling)
{
    *sampling = NULL;
    if (!options->enabled)
        return 0;
    struct loop_sampling *made = calloc(1, sizeof(*made));
    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->lone_threads = MAP_OF(uint32_t, bool);
    made->symbolizer = symbolizer_new(false);
    made->drained_ns = clock_now_ns();
    int error = made->symbolizer ? open_sampler(options, &made->sampler)
                                 : log_failure(-ENOMEM, "out of memory");
    if (error)
        loop_sampling_close(made);
    else
        *sampling = made;
    return error;
}

void loop_sampling_close(struct loop_sampling *sampling)
{
    if (!sampling)
        return;
    sampler_close(sampling->sampler);
    symbolizer_free(sampling->symbolizer);
    map_free(&sampling->lone_threads);
    free(sampling);
}

static void read_symbols(struct loop_sampling *sampling, pid_t id)
{
    symbolizer_learn(sampling->symbolizer, (uint32_t)id);
    symbolizer_preload(sampling->symbolizer, (uint32_t)id);
}

int loop_sampling_add_thread(struct loop_sampling *sampling, pid_t tid, unsigned participant)
{
    if (!sampling)
        return 0;
    if (!map_insert(&sampling->lone_threads, &(uint32_t){(uint32_t)tid}))
        return log_failure(-ENOMEM, "out of memory");
    read_symbols(sampling, tid);
    return sampler_add_thread(sampling->sampler, tid, participant);
}

int loop_sampling_add_process(struct loop_sampling *sampling, pid_t pid)
{
    if (!sampling)
        return 0;
    int error = sampler_add_process(sampling->sampler, pid, false);
    if (!error)
        read_symbols(sampling, pid);
    return error;
}

int loop_sampling_enable(struct loop_sampling *sampling, bool enable)
{
    if (sampling)
        sampler_enable(sampling->sampler, enable);
    return 0;
}

int loop_sampling_describe(const struct loop_sampling *sampling, const struct feed *feed,
                           unsigned participant)
{
    char rate[PROFILE_RATE_SIZE];

    if (!sampling)
        return 0;
    struct profile_event event = sampler_describe(sampling->sampler, 0);
    return feed_fact(feed, participant, FACT_SAMPLE_EVENT, "%s", event.name)
               ?: feed_fact(feed, participant, FACT_SAMPLE_PRECISE, "%s", event.mechanism)
                  ?: feed_fact(feed, participant, FACT_SAMPLE_RATE, "%s", profile_rate(&event, rate));
}

static int apply_change(void *context, const struct space_change *change)
{
    struct loop_sampling *sampling = context;

    return symbolizer_apply(sampling->symbolizer, change) ? log_failure(-ENOMEM, "out of memory")
                                                          : 0;
}

static int send_sample(void *context, const struct raw_sample *raw)
{
    struct loop_sampling *sampling = context;
    const struct feed *feed = sampling->feed;
    uint32_t owner = map_find(&sampling->lone_threads, &raw->tid) ? raw->tid : raw->pid;
    struct place place = {.offset = raw->ip};

    if (!raw->in_kernel)
        symbolizer_locate(sampling->symbolizer, owner, raw->ip, &place);
    struct code_name name = symbolizer_name(sampling->symbolizer, place);
    const struct event event = {
        .type = EVENT_SAMPLE,
        .participant = raw->participant,
        .sample = {.time_ns = raw->time_ns,
                   .ip = raw->ip,
                   .offset = name.offset,
                   .symbol = names_intern(feed->names, name.symbol),
                   .object = names_intern(feed->names, name.object),
                   .tid = raw->tid,
                   .cpu = raw->cpu},
    };
    return sink_send(&feed->sink, &event);
}

static int send_losses(struct loop_sampling *sampling, uint64_t since_ns)
{
    int error = 0;

    for (unsigned participant = 0; participant < SAMPLER_PARTICIPANTS && !error; participant++) {
        uint64_t lost = sampler_lost_samples(sampling->sampler, participant);
        const struct event event = {
            .type = EVENT_LOSS,
            .participant = (uint8_t)participant,
            .loss = {since_ns, clock_now_ns(), lost - sampling->lost_sent[participant],
                     LOSS_SAMPLES},
        };

        sampling->lost_sent[participant] = lost;
        if (event.loss.count)
            error = sink_send(&sampling->feed->sink, &event);
    }
    return error;
}

long loop_sampling_drain(struct loop_sampling *sampling, const struct feed *feed)
{
    if (!sampling)
        return 0;
    const struct sample_consumer consumer = {apply_change, send_sample, sampling};
    uint64_t since_ns = sampling->drained_ns;

    sampling->feed = feed;
    sampling->drained_ns = clock_now_ns();
    long count = sampler_drain(sampling->sampler, &consumer);
    return count < 0 ? count : send_losses(sampling, since_ns) ?: count;
}

int loop_sampling_finish(struct loop_sampling *sampling, const struct feed *feed)
{
    if (!sampling)
        return 0;
    sampler_enable(sampling->sampler, false);
    long count = loop_sampling_drain(sampling, feed);
    int error = (int)MIN(count, 0);
    struct profile_event event = sampler_read(sampling->sampler, 0);

    if (!error && event.throttles)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "the kernel throttled the sampling %s times: ask for a lower rate",
                          format_count(event.throttles).text);
    if (!error && profile_is_multiplexed(&event))
        error = feed_note(feed, PARTICIPANT_LOCAL, "%s shared its counter, and ran %s of the time",
                          event.name, format_share(event.running_ns, event.enabled_ns).text);
    return error;
}
