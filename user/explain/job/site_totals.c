#include "explain/job/site_totals.h"

#include <errno.h>
#include <math.h>

#include "base/scale.h"
#include "base/text.h"
#include "model/event_check.h"

#define MOST_IMBALANCES 20
/* Ranks that wait less than this part of the job's time are balanced. */
#define BALANCED_PART 200

/* One call of a collective is a call in each of its ranks. */
struct shares {
    double buckets[MPI_BUCKETS];
    uint64_t min_ns;
    uint64_t max_ns;
};

struct steady_key {
    const char *name;
    uint64_t size_class;
    uint64_t member_count;
};

struct steady {
    uint64_t rank_count;
    uint64_t calls;
    uint64_t usual_sum_ns;
    uint64_t least_ns;
    uint32_t least_rank;
    bool is_sync;
};

int site_results_find(struct site_results *results, const struct job_site *site)
{
    struct report *report = results->report;
    const char *name = job_site_name(site, results->names);

    if (!map_find(&results->by_name, &name) && report->results.count + 1 >= MAX_SERIES)
        name = names_intern(results->names, "MPI (other calls)");
    int *place = map_insert(&results->by_name, &name);

    if (!place || *place)
        return place ? *place - 1 : -ENOMEM;
    const struct result result = {
        {name, .id = (uint32_t)report->results.count, .shape = SHAPE_MARKED},
        .histogram = calloc(1, sizeof(struct histogram))};

    if (!result.histogram || vector_push(&report->results, result)) {
        free(result.histogram);
        return -ENOMEM;
    }
    *place = (int)report->results.count;
    return *place - 1;
}

static void add_times(struct shares *shares, const struct job_site *site)
{
    shares->min_ns = shares->max_ns ? MIN(shares->min_ns, site->numbers[SITE_MIN_NS])
                                    : site->numbers[SITE_MIN_NS];
    shares->max_ns = MAX(shares->max_ns, MAX(site->numbers[SITE_MAX_NS], 1));
    vector_for_each (one, &site->buckets)
        shares->buckets[one->bucket] +=
            (double)one->count / (double)MAX(site->numbers[SITE_MEMBER_COUNT], 1);
}

/* From the top, and rounding up, so that a call that was long in one rank is kept. */
static void fill_histogram(struct histogram *histogram, const struct shares *shares)
{
    uint64_t max_ns = MIN(shares->max_ns, 1ULL << MPI_VALUE_BITS);
    uint64_t min_ns = MIN(shares->min_ns, max_ns);
    double sum = 0;

    for (unsigned bucket = MPI_BUCKETS; bucket-- > 0;) {
        uint64_t ns = histogram->count ? CLAMP(mpi_bucket_middle(bucket), min_ns, max_ns) : max_ns;

        sum += shares->buckets[bucket];
        uint64_t count = (uint64_t)MAX(ceil(MIN(sum, 1e18) - 1e-4), 0) - histogram->count;

        histogram->buckets[histogram_bucket_of(ns)] += count;
        histogram->count += count;
        histogram->sum += count * ns;
        histogram->sum_of_squares += (unsigned __int128)count * ns * ns;
    }
    histogram->min = min_ns;
    histogram->max = max_ns;
}

static int add_steady(struct map *steadies, const char *name, const uint64_t *numbers)
{
    struct steady *steady = map_insert(
        steadies, &(struct steady_key){name, numbers[SITE_SIZE_CLASS], numbers[SITE_MEMBER_COUNT]});

    if (!steady)
        return -ENOMEM;
    if (!steady->rank_count || numbers[SITE_LEAST_USUAL_NS] < steady->least_ns) {
        steady->least_ns = numbers[SITE_LEAST_USUAL_NS];
        steady->least_rank = (uint32_t)numbers[SITE_LEAST_RANK];
    }
    steady->rank_count += numbers[SITE_RANK_COUNT];
    steady->calls += numbers[SITE_STEADY_CALLS];
    steady->usual_sum_ns += numbers[SITE_USUAL_SUM_NS];
    steady->is_sync = numbers[SITE_IS_SYNC];
    return 0;
}

static int costliest_first(const void *left, const void *right)
{
    const struct job_imbalance *a = left;
    const struct job_imbalance *b = right;

    return COMPARE(b->cost_ns, a->cost_ns) ?: text_compare(a->call, b->call) ?: COMPARE(a->rank, b->rank);
}

/* The rank that waits least shows what the call itself takes. In a rooted call, ranks differ
 * anyway. */
static int list_imbalances(const struct map *steadies, const struct job_log *log, struct job *job)
{
    uint64_t least_ns =
        (job->overall.end_ns - job->overall.start_ns) / BALANCED_PART * job->rank_count;
    const void *key = NULL;
    size_t cursor = 0;

    for (const struct steady *steady; (steady = map_next(steadies, &cursor, &key));) {
        const struct steady_key *of = key;
        uint64_t own_ns = steady->calls * steady->least_ns;
        uint64_t cost_ns = SATURATING_SUB(steady->usual_sum_ns, own_ns);
        bool is_alike =
            steady->is_sync || (of->member_count == 1 && steady->rank_count == job->rank_count);

        if (is_alike && cost_ns > MAX(least_ns, own_ns / 2) &&
            vector_push(&job->imbalances,
                        (struct job_imbalance){of->name, cost_ns, cost_ns / MAX(steady->calls, 1),
                                               steady->least_rank,
                                               log->ranks.items[steady->least_rank].node}))
            return -ENOMEM;
    }
    vector_sort(&job->imbalances, costliest_first);
    job->imbalances.count = MIN(job->imbalances.count, MOST_IMBALANCES);
    return 0;
}

static int add_site(struct site_results *results, const struct job_site *site, struct map *shares,
                    struct map *steadies)
{
    int place = site_results_find(results, site);
    struct shares *of_result = place < 0 ? NULL : map_insert(shares, &place);

    if (!of_result)
        return -ENOMEM;
    add_times(of_result, site);
    return site->numbers[SITE_RANK_COUNT]
               ? add_steady(steadies, results->report->results.items[place].series.name,
                            site->numbers)
               : 0;
}

int site_results_fill(struct site_results *results, const struct job_log *log)
{
    struct map shares = MAP_OF(int, struct shares);
    struct map steadies = MAP_OF(struct steady_key, struct steady);
    struct report *report = results->report;
    int error = 0;

    vector_for_each (node, &log->nodes)
        vector_for_each (site, &node->sites)
            if (!error && site->buckets.count)
                error = add_site(results, site, &shares, &steadies);
    for (int place = 0; (size_t)place < report->results.count && !error; place++)
        fill_histogram(report->results.items[place].histogram, map_find(&shares, &place));
    error = error ?: list_imbalances(&steadies, log, report->job);
    map_free(&shares);
    map_free(&steadies);
    return error;
}
