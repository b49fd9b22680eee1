#include "commands/trace/trace_host.h"

#include "base/clock.h"
#include "host/host_counters.h"
#include "host/host_facts.h"

#define LOOK_PERIOD_NS (100 * NS_PER_MS)

static int note_iteration(void *context, const struct event *event)
{
    struct trace_host *host = context;

    if (event->type == EVENT_ITERATION && event->iteration.tid) {
        host->tid = (pid_t)event->iteration.tid;
        if (event->iteration.flags & ITERATION_SLOW &&
            cpu_mask_has(&host->topology.online, event->iteration.cpu))
            cpu_mask_add(&host->seen, event->iteration.cpu);
    }
    return sink_send(&host->onward->sink, event);
}

static void move_collector(struct trace_host *host)
{
    struct cpu_mask spare = {0};
    int cpu = topology_choose_collector(&host->topology, &host->avoided);

    host->has_spare_cpu = cpu >= 0;
    if (cpu >= 0)
        cpu_mask_add(&spare, cpu);
    cpu_mask_set_affinity(0, cpu >= 0 ? &spare : &host->topology.allowed);
}

static void avoid_if_pinned(struct trace_host *host, pid_t tid)
{
    struct cpu_mask theirs;
    int before = cpu_mask_count(&host->avoided);

    if (cpu_mask_get_affinity(tid, &theirs) ||
        topology_choose_collector(&host->topology, &theirs) < 0)
        return;
    cpu_mask_for_each (cpu, &theirs)
        cpu_mask_add(&host->avoided, cpu);
    if (cpu_mask_count(&host->avoided) > before)
        move_collector(host);
}

static int send_facts(const struct trace_host *host, const struct cpu_mask *cpus, pid_t pid)
{
    return host_facts_send(&(struct host_facts_options){.cpus = *cpus, .pid = pid}, host->onward,
                           PARTICIPANT_LOCAL);
}

int trace_host_open(struct trace_host *host, const struct cpu_mask *stated,
                    const struct feed *onward)
{
    *host = (struct trace_host){.feed = {{note_iteration, host}, onward->names},
                                .onward = onward,
                                .stated = *stated,
                                .avoided = *stated};
    int error = topology_read(NULL, &host->topology);

    error = error ?: topology_check(&host->topology, stated, "--cpu");
    if (error)
        return error;
    host->has_spare_cpu = cpu_mask_count(&host->topology.reachable) > 1;
    if (cpu_mask_count(stated))
        move_collector(host);
    host->counters = host_counters_open(&(struct host_counters_options){.cpus = *stated});
    return 0;
}

void trace_host_close(struct trace_host *host)
{
    host_counters_close(host->counters);
}

const struct cpu_mask *trace_host_cpus(const struct trace_host *host)
{
    return cpu_mask_count(&host->stated) ? &host->stated : &host->topology.online;
}

int trace_host_poll(struct trace_host *host)
{
    uint64_t now = clock_now_ns();
    int error = 0;

    if (host->tid && now >= host->next_look_ns && !cpu_mask_count(&host->stated)) {
        avoid_if_pinned(host, host->tid);
        host->next_look_ns = now + LOOK_PERIOD_NS;
    }
    /* By its first iterations a thread has its CPU, its policy and its locked memory. */
    if (host->tid && !host->described_thread) {
        host->described_thread = true;
        error = send_facts(host, &host->stated, host->tid);
    }
    return error ?: host_counters_poll(host->counters, host->onward);
}

int trace_host_finish(struct trace_host *host)
{
    char list[512];
    int error = host_counters_finish(host->counters, host->onward);

    if (!error && cpu_mask_count(&host->seen))
        error = feed_fact(host->onward, PARTICIPANT_LOCAL, FACT_CPU, "%s",
                          cpu_mask_format(&host->seen, list, sizeof(list)));
    return error ?: send_facts(host, &host->seen, -1);
}
