#include "measure/host_view.h"

#include "base/clock.h"
#include "host/host_counters.h"
#include "host/host_facts.h"

#define LOOK_PERIOD_NS (100 * NS_PER_MS)

static int send_facts(const struct host_view *view, const struct cpu_mask *cpus, pid_t pid)
{
    return host_facts_send(&(struct host_facts_options){.cpus = *cpus, .pid = pid}, view->feed,
                           view->options.participant);
}

int host_view_open(struct host_view *view, const struct host_view_options *options,
                   const struct feed *feed)
{
    *view = (struct host_view){.options = *options, .feed = feed};
    if (options->counts_stalls)
        view->counters = host_counters_open(&(struct host_counters_options){
            .cpus = options->cpus, .participant = options->participant});
    return send_facts(view, &options->cpus, options->pid);
}

void host_view_close(struct host_view *view)
{
    host_counters_close(view->counters);
    *view = (struct host_view){0};
}

void host_view_note(struct host_view *view, const struct iteration *iteration)
{
    if (!view->options.placement || !iteration->tid)
        return;
    view->recent_tids[iteration->tid % HOST_VIEW_NEW_THREADS] = (pid_t)iteration->tid;
    if ((iteration->flags & (ITERATION_SLOW | ITERATION_OPEN)) == ITERATION_SLOW &&
        cpu_mask_has(&view->options.placement->topology.online, iteration->cpu))
        cpu_mask_add(&view->seen, iteration->cpu);
}

static int look_at_thread(struct host_view *view, pid_t tid)
{
    struct placement *placement = view->options.placement;
    struct cpu_mask theirs;

    if (cpu_mask_get_affinity(tid, &theirs))
        return 0;
    bool is_pinned = topology_choose_collector(&placement->topology, &theirs) >= 0;

    if (is_pinned) {
        cpu_mask_for_each (cpu, &theirs)
            cpu_mask_add(&view->seen, cpu);
        if (!cpu_mask_count(&view->options.cpus))
            placement_keep_off(placement, &theirs);
    }
    /* By its first iterations a thread has its policy and its locked memory, and mostly its CPU. */
    if (view->has_described_thread && (!is_pinned || view->has_described_pinned))
        return 0;
    view->has_described_thread = true;
    view->has_described_pinned = is_pinned;
    return send_facts(view, &view->options.cpus, tid);
}

int host_view_poll(struct host_view *view)
{
    uint64_t now_ns = clock_now_ns();
    int error = 0;

    if (!view->feed)
        return 0;
    for (size_t i = 0;
         i < HOST_VIEW_NEW_THREADS && view->options.placement && now_ns >= view->next_look_ns;
         i++) {
        if (view->recent_tids[i] && !error)
            error = look_at_thread(view, view->recent_tids[i]);
        view->recent_tids[i] = 0;
    }
    if (view->has_described_thread && now_ns >= view->next_look_ns)
        view->next_look_ns = now_ns + LOOK_PERIOD_NS;
    return error ?: host_counters_poll(view->counters, view->feed);
}

int host_view_finish(struct host_view *view)
{
    char list[512];
    int error = view->feed ? host_counters_finish(view->counters, view->feed) : 0;

    if (error || !cpu_mask_count(&view->seen))
        return error;
    return feed_fact(view->feed, view->options.participant, FACT_CPU, "%s",
                     cpu_mask_format(&view->seen, list, sizeof(list)))
               ?: send_facts(view, &view->seen, -1);
}
