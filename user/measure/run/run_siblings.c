#include "measure/run/run_siblings.h"

static int start(struct run_siblings *siblings, const struct worker_options *options)
{
    struct worker *worker = NULL;
    int error = vector_reserve(&siblings->workers, siblings->workers.count + 1)
                    ?: worker_start(options, &worker);

    return error ?: vector_push(&siblings->workers, worker);
}

int run_siblings_open(struct run_siblings *siblings, const struct cpu_mask *cpus,
                      const struct engine_options *engine, struct placement *placement,
                      struct failure *failure)
{
    struct reply reply;

    cpu_mask_for_each (cpu, cpus)
        if (cpu != cpu_mask_next(cpus, -1) && !failure->error &&
            placement_take(placement, cpu, "--cpu", failure) >= 0)
            failure_check(failure, start(siblings, &(struct worker_options){*engine, .cpu = cpu}),
                          "start the loop's process");
    vector_for_each (worker, &siblings->workers)
        if (!failure->error)
            worker_ask(*worker, &(struct message){.type = MESSAGE_OPEN},
                       engine->settings->timeout_ns, &reply, failure);
    return failure->error;
}

void run_siblings_close(struct run_siblings *siblings)
{
    vector_for_each (worker, &siblings->workers)
        worker_free(*worker);
    vector_free(&siblings->workers);
}

const char *run_siblings_name(struct names *names, int cpu)
{
    return names_format(names, "cpu %d", cpu);
}

int run_siblings_announce(const struct run_siblings *siblings, struct series series,
                          const struct feed *feed)
{
    int error = 0;

    vector_for_each (worker, &siblings->workers) {
        series.id++;
        series.name = run_siblings_name(feed->names, (*worker)->cpu);
        error = error ?: sink_send(&feed->sink, &(struct event){EVENT_SERIES, .series = series});
    }
    return error;
}

int run_siblings_send_snapshots(const struct run_siblings *siblings, uint32_t series,
                                const struct feed *feed)
{
    struct histogram durations;
    int error = 0;

    vector_for_each (worker, &siblings->workers) {
        worker_copy_histogram(*worker, &durations);
        const struct event event = {EVENT_LATENCY,
                                    .latency = {&durations, clock_now_ns(), ++series}};

        error = error ?: sink_send(&feed->sink, &event);
    }
    return error;
}

void run_siblings_send(struct run_siblings *siblings, const struct message *request)
{
    siblings->are_running |= request->type == MESSAGE_RUN;
    vector_for_each (worker, &siblings->workers)
        worker_send(*worker, request);
}

bool run_siblings_have_ended(struct run_siblings *siblings, uint64_t patience_ns,
                             struct failure *failure)
{
    struct reply reply;

    while (siblings->are_running && siblings->ended < siblings->workers.count) {
        if (!worker_await(siblings->workers.items[siblings->ended], patience_ns, &reply, failure))
            return false;
        siblings->ended++;
    }
    return true;
}
