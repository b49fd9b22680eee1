#include "host/host_counters.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/perf_event.h"
#include "host/small_file.h"

#define MSR_PMU "%s/sys/bus/event_source/devices/msr"
#define SMI_INTERVAL_NS NS_PER_MS
/* /proc/stat counts in steps of 10 ms, and is slow to make on a large host. */
#define STEAL_INTERVAL_NS (100 * NS_PER_MS)
#define STEAL_COLUMN 8

struct reading {
    uint64_t value;
    uint64_t time_ns; /* 0 until the first one */
    bool announced;
};

struct host_counters {
    struct cpu_mask cpus;
    unsigned participant;
    char stat_path[PATH_MAX];
    int smi_fd;
    int smi_cpu;
    struct reading smi;
    struct reading steal;
};

static bool is_measured(const struct host_counters *counters, int cpu)
{
    return cpu_mask_has(&counters->cpus, cpu) || cpu_mask_next(&counters->cpus, -1) < 0;
}

/* An SMI stops every CPU, so the count of the poller's own will do, and that takes no IPI. */
static int open_smi(const char *root, int cpu)
{
    char event[64];
    int64_t type = 0;

    if (small_file_number(&type, MSR_PMU "/type", root) ||
        small_file_text(event, sizeof(event), MSR_PMU "/events/smi", root) ||
        !text_starts_with(event, "event="))
        return -1;
    struct perf_event_attr attributes = {.type = (uint32_t)type,
                                         .config = strtoull(event + strlen("event="), NULL, 0)};
    return perf_event_open(attributes, -1, cpu, -1);
}

static bool read_smi(const struct host_counters *counters, uint64_t *count)
{
    return counters->smi_fd >= 0 && read(counters->smi_fd, count, sizeof(*count)) == sizeof(*count);
}

/* False where no CPU was ever stolen from: bare metal, or a hypervisor that does not tell. */
static bool read_steal(const struct host_counters *counters, uint64_t *ns)
{
    FILE *stat = fopen(counters->stat_path, "re");
    char line[512];
    uint64_t ticks = 0;
    bool reported = false;

    if (!stat)
        return false;
    while (fgets(line, sizeof(line), stat) && text_starts_with(line, "cpu")) {
        char *rest = line + strlen("cpu");
        int cpu = isdigit((unsigned char)*rest) ? (int)strtol(rest, &rest, 10) : -1;
        uint64_t stolen = 0;

        for (int column = 0; column < STEAL_COLUMN; column++)
            stolen = strtoull(rest, &rest, 10);
        reported = reported || stolen;
        if (cpu >= 0 && is_measured(counters, cpu))
            ticks += stolen;
    }
    fclose(stat);
    *ns = ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return reported;
}

struct host_counters *host_counters_open(const struct host_counters_options *options)
{
    struct host_counters *counters = calloc(1, sizeof(*counters));
    const char *root = options->root ? options->root : "";

    if (!counters)
        return NULL;
    counters->cpus = options->cpus;
    counters->participant = options->participant;
    snprintf(counters->stat_path, sizeof(counters->stat_path), "%s/proc/stat", root);
    counters->smi_cpu = sched_getcpu();
    counters->smi_fd = open_smi(root, counters->smi_cpu);
    if (read_smi(counters, &counters->smi.value))
        counters->smi.time_ns = clock_now_ns();
    if (read_steal(counters, &counters->steal.value))
        counters->steal.time_ns = clock_now_ns();
    return counters;
}

void host_counters_close(struct host_counters *counters)
{
    if (counters && counters->smi_fd >= 0)
        close(counters->smi_fd);
    free(counters);
}

static int send_growth(struct host_counters *counters, const struct feed *feed,
                       enum counter_role role, uint64_t value)
{
    struct reading *last = role == COUNTER_SMI ? &counters->smi : &counters->steal;
    struct event event = {.type = EVENT_COUNTER, .participant = counters->participant};

    event.counter = (struct counter){
        .name = names_intern(feed->names, role == COUNTER_SMI ? "smi" : "steal_ns"),
        .start_ns = last->time_ns,
        .end_ns = clock_now_ns(),
        .increase = SATURATING_SUB(value, last->value),
        .role = role};
    bool is_news = event.counter.increase || !last->announced;
    *last = (struct reading){.value = value, .time_ns = event.counter.end_ns, .announced = true};
    return is_news ? sink_send(&feed->sink, &event) : 0;
}

static bool is_due(const struct reading *last, uint64_t interval_ns, bool final)
{
    return last->time_ns &&
           (final || !last->announced || clock_now_ns() - last->time_ns >= interval_ns);
}

static int send_counters(struct host_counters *counters, const struct feed *feed, bool final)
{
    uint64_t value = 0;
    int error = 0;

    if (!counters)
        return 0;
    bool would_interrupt =
        !final && sched_getcpu() != counters->smi_cpu && is_measured(counters, counters->smi_cpu);
    if (!would_interrupt && is_due(&counters->smi, SMI_INTERVAL_NS, final) &&
        read_smi(counters, &value))
        error = send_growth(counters, feed, COUNTER_SMI, value);
    if (!error && is_due(&counters->steal, STEAL_INTERVAL_NS, final) &&
        read_steal(counters, &value))
        error = send_growth(counters, feed, COUNTER_STEAL_NS, value);
    return error;
}

int host_counters_poll(struct host_counters *counters, const struct feed *feed)
{
    return send_counters(counters, feed, false);
}

int host_counters_finish(struct host_counters *counters, const struct feed *feed)
{
    return send_counters(counters, feed, true);
}
