/*
 * constructed_page OUTLIERS HOSTS [NAME]: prints the page of made-up reports whose figures are
 * known. Of every 100 outliers, 90 are ticks (10 to 12 us), 9 are an IRQ that holds a softirq
 * (50 us) and one is a preemption on the peer (1 ms and up). Nine in ten iterations take 2 us. NAME
 * stands in for all outside text. Each further host has half as many outliers.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "output/html/report_html.h"

#define MEDIAN_NS 2000
#define SPACING_NS (4 * NS_PER_MS)
#define ORIGIN_NS (200ULL * 24 * 3600 * NS_PER_SECOND) /* beyond what a double holds exactly */
#define MAX_HOSTS 8

enum {
    TICK,
    IRQ,
    SOFTIRQ,
    PREEMPTION,
    CULPRIT_COUNT
};

static struct culprit culprits[CULPRIT_COUNT] = {
    [TICK] = {.name = NAME_SCHEDULER_TICK, .kind = KIND_TIMER, .cpu = 3},
    [IRQ] = {.name = "eth0", .kind = KIND_IRQ, .cpu = 3},
    [SOFTIRQ] = {.name = "NET_RX", .kind = KIND_SOFTIRQ, .cpu = 3},
    [PREEMPTION] = {.name = "backupd",
                    .kind = KIND_PREEMPT,
                    .participant = PARTICIPANT_PEER,
                    .cpu = 5},
};

static void must(int error)
{
    if (error)
        abort();
}

static void blame(struct result *result, struct outlier *outlier, int which, uint64_t at_ns,
                  uint64_t length_ns, uint64_t ns)
{
    const struct culprit *culprit = &culprits[which];
    struct cause_total *total = &result->causes.items[which];
    uint64_t start_ns = outlier->start_ns + at_ns;
    struct span span = {.start_ns = start_ns,
                        .end_ns = start_ns + length_ns,
                        .name = culprit->name,
                        .stack = which == PREEMPTION ? culprit->name : NULL,
                        .cpu = culprit->cpu,
                        .kind = culprit->kind};

    must(vector_push(&outlier->causes, (struct cause){*culprit, start_ns, ns, ns, 0, span.stack}));
    must(vector_push(&outlier->timeline,
                     (struct timeline_span){span, culprit->participant, .role = TIMELINE_OWN}));
    outlier->excess_ns += ns;
    total->count++;
    total->ns += ns;
    total->worst_ns = MAX(total->worst_ns, ns);
}

static struct outlier make_outlier(struct result *result, uint64_t number)
{
    struct outlier outlier = {.iteration = (int64_t)number * 10,
                              .start_ns = ORIGIN_NS + number * SPACING_NS};

    if (number % 100 == 50) {
        blame(result, &outlier, PREEMPTION, 1000, 998000 + 10 * number, 998000 + 10 * number);
    } else if (number % 10 == 0) {
        blame(result, &outlier, IRQ, 500, 48000, 30000);
        blame(result, &outlier, SOFTIRQ, 20000, 18000, 18000);
    } else {
        blame(result, &outlier, TICK, 500, 5000, 8000 + number * 7919 % 2000);
    }
    outlier.duration_ns = outlier.excess_ns + MEDIAN_NS;
    return outlier;
}

static int worst_first(const void *a, const void *b)
{
    return COMPARE(((const struct outlier *)b)->duration_ns,
                   ((const struct outlier *)a)->duration_ns);
}

static int largest_first(const void *a, const void *b)
{
    return COMPARE(((const struct cause_total *)b)->ns, ((const struct cause_total *)a)->ns);
}

static struct result make_result(uint64_t outliers, uint64_t iterations, struct html_points *points)
{
    struct result result = {
        .series = {.threshold_ns = 2 * MEDIAN_NS, .median_ns = MEDIAN_NS, .message_bytes = 2},
        .histogram = calloc(1, sizeof(struct histogram)),
        .start_ns = ORIGIN_NS,
        .end_ns = ORIGIN_NS + iterations / 10 * SPACING_NS,
        .outlier_count = outliers};

    must(!result.histogram);
    for (int which = 0; which < CULPRIT_COUNT; which++)
        must(vector_push(&result.causes, (struct cause_total){.culprit = culprits[which]}));
    for (uint64_t number = 0; number < outliers; number++) {
        struct outlier outlier = make_outlier(&result, number);

        histogram_add(result.histogram, outlier.duration_ns);
        result.excess_ns += outlier.excess_ns;
        html_points_add(points, &result.series, &outlier);
        html_points_add_timeline(points, &result.series, &outlier);
        if (number % 100 == 50)
            must(vector_push(&result.outliers, outlier));
        else
            outlier_free(&outlier);
    }
    for (uint64_t i = outliers; i < iterations; i++)
        histogram_add(result.histogram, MEDIAN_NS);
    html_points_close(points);
    result.latency = latency_of(result.histogram);
    vector_sort(&result.causes, largest_first);
    vector_sort(&result.outliers, worst_first);
    while (result.outliers.count > HTML_TOP)
        outlier_free(&result.outliers.items[--result.outliers.count]);
    return result;
}

static void add_text(struct report *report, const char *host, const char *name)
{
    must(facts_set(&members_need(&report->participants, PARTICIPANT_LOCAL)->facts,
                   (struct fact){FACT_COMMAND, "run"}));
    must(facts_set(&members_need(&report->participants, PARTICIPANT_LOCAL)->facts,
                   (struct fact){FACT_HOSTNAME, host}));
    must(facts_set(&members_need(&report->participants, PARTICIPANT_PEER)->facts,
                   (struct fact){FACT_HOSTNAME, "server"}));
    for (unsigned participant = 0; participant < ROLE_COUNT; participant++)
        must(facts_set(&members_need(&report->participants, participant)->facts,
                       (struct fact){FACT_TRACED, "yes"}));
    if (!name)
        return;
    must(facts_set(&members_need(&report->participants, PARTICIPANT_LOCAL)->facts,
                   (struct fact){FACT_HEADLINE, name}));
    must(facts_set(&members_need(&report->participants, PARTICIPANT_PEER)->facts,
                   (struct fact){name, name}));
    must(vector_push(&report->advice, (struct advice){.text = name, .command = name, .ns = 1}));
    must(vector_push(&report->notes, (struct note){.text = name}));
    must(vector_push(&report->counters, (struct counter_total){.name = name, .increase = 1}));
}

int main(int argc, char **argv)
{
    static struct report reports[MAX_HOSTS];
    static char host_names[MAX_HOSTS][16];
    static struct html_source sources[MAX_HOSTS];

    must(argc < 3);
    uint64_t outliers = strtoull(argv[1], NULL, 10);
    size_t hosts = MIN(strtoul(argv[2], NULL, 10), MAX_HOSTS);
    const char *name = argv[3];
    if (name)
        culprits[PREEMPTION].name = name;
    for (size_t i = 0; i < hosts; i++) {
        struct html_points *points = html_points_new();

        must(!points);
        html_points_share(points, hosts);
        snprintf(host_names[i], sizeof(host_names[i]), "node%d", (int)i);
        must(vector_push(&reports[i].results,
                         make_result(outliers >> i, MAX(outliers * 10, 1000), points)));
        add_text(&reports[i], name ? name : host_names[i], name);
        /* The quietest comes first, so that the page has to rank them. */
        sources[hosts - 1 - i] = (struct html_source){&reports[i], points, name};
    }
    return report_html_write(stdout, sources, hosts) ? EXIT_FAILURE : EXIT_SUCCESS;
}
