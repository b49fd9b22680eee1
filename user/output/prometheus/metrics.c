#include "output/prometheus/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "model/workload.h"
#include "output/prometheus/metric_names.h"

#define LABEL_SIZE 64
#define OTHER "(other)"
#define IDLE_NS (60 * NS_PER_SECOND)
#define SWEEP_PERIOD_NS (10 * NS_PER_SECOND)

/* The values, one after the other, each with its terminator. A map reads only key_size_of(). */
struct row_key {
    char text[(METRIC_LABELS - 1) * LABEL_SIZE + WORKLOAD_CGROUP_SIZE];
};

struct row_value {
    uint64_t born_ns;
    uint64_t touched_ns;
    uint64_t listed_ns; /* the first scrape that had it; 0 before that */
    uint64_t served_ns; /* the first scrape that had its present value; 0 before that */
    uint64_t value;     /* of a histogram, the sum */
    uint64_t buckets[]; /* of a histogram */
};

struct metrics {
    pthread_mutex_t lock;
    struct map rows[METRIC_COUNT];
    struct scrapers scrapers;
    size_t rows_per_metric;
    uint64_t now_ns;
    uint64_t swept_ns;
};

static size_t label_size_of(const char *name)
{
    return text_equal(name, LABEL_CGROUP) ? WORKLOAD_CGROUP_SIZE : LABEL_SIZE;
}

static size_t key_size_of(enum metric metric)
{
    size_t size = 0;

    for (int i = 0; i < METRIC_LABELS && metric_names[metric].labels[i]; i++)
        size += label_size_of(metric_names[metric].labels[i]);
    return size ?: sizeof(uint64_t);
}

struct metrics *metrics_new(size_t rows_per_metric)
{
    struct metrics *metrics = calloc(1, sizeof(*metrics));

    if (!metrics)
        return NULL;
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->rows_per_metric = rows_per_metric;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        metrics->rows[metric] = MAP_OF(struct row_key, struct row_value);
        metrics->rows[metric].key_size = key_size_of(metric);
        if (metric_names[metric].type == METRIC_HISTOGRAM)
            metrics->rows[metric].value_size += DURATION_BUCKETS * sizeof(uint64_t);
    }
    metrics_add(metrics, METRIC_LABEL_OVERFLOWS, NO_LABELS, 0);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        map_free(&metrics->rows[metric]);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}

static struct row_key key_of(enum metric metric, const struct labels *labels, bool overflows)
{
    const char *const *names = metric_names[metric].labels;
    struct row_key key = {0};
    char *value = key.text;

    for (int i = 0; i < METRIC_LABELS && names[i]; i++) {
        char printable[WORKLOAD_CGROUP_SIZE];
        bool is_kept = !overflows || metric_label_is_bounded(names[i]);

        text_printable(is_kept ? labels->values[i] : OTHER, printable, label_size_of(names[i]));
        value = stpcpy(value, printable) + 1;
    }
    return key;
}

/* Takes the lock, and keeps it. NULL without memory. */
static struct row_value *lock_row(struct metrics *metrics, enum metric metric,
                                  const struct labels *labels)
{
    struct map *rows = &metrics->rows[metric];
    struct row_key key = key_of(metric, labels, false);

    pthread_mutex_lock(&metrics->lock);
    struct row_value *row = map_find(rows, &key);
    if (!row && rows->count >= metrics->rows_per_metric) {
        struct row_value *overflows =
            map_find(&metrics->rows[METRIC_LABEL_OVERFLOWS], &(struct row_key){0});

        if (overflows)
            overflows->value++;
        key = key_of(metric, labels, true);
    }
    row = row ?: map_insert(rows, &key);
    if (row) {
        row->born_ns = row->born_ns ?: metrics->now_ns;
        row->touched_ns = metrics->now_ns;
        row->served_ns = 0;
    }
    return row;
}

void metrics_add(struct metrics *metrics, enum metric metric, const struct labels *labels,
                 uint64_t amount)
{
    struct row_value *row = lock_row(metrics, metric, labels);

    if (row)
        row->value += amount;
    pthread_mutex_unlock(&metrics->lock);
}

void metrics_set(struct metrics *metrics, enum metric metric, const struct labels *labels,
                 uint64_t value)
{
    struct row_value *row = lock_row(metrics, metric, labels);

    if (row)
        row->value = value;
    pthread_mutex_unlock(&metrics->lock);
}

void metrics_observe(struct metrics *metrics, enum metric metric, const struct labels *labels,
                     const struct durations *before, const struct durations *now)
{
    struct row_value *row = lock_row(metrics, metric, labels);

    for (int i = 0; row && i < DURATION_BUCKETS; i++)
        row->buckets[i] += SATURATING_SUB(now->buckets[i], before->buckets[i]);
    if (row)
        row->value += SATURATING_SUB(now->sum_ns, before->sum_ns);
    pthread_mutex_unlock(&metrics->lock);
}

/* While anyone scrapes, a row stays until all of them have its last value. */
static bool is_idle(const struct metrics *metrics, const struct row_value *row)
{
    const struct scrapers *scrapers = &metrics->scrapers;
    bool is_scraped =
        scrapers->last_ns && metrics->now_ns < scrapers->last_ns + SCRAPERS_PATIENCE_NS;

    return metrics->now_ns - row->touched_ns >= IDLE_NS &&
           (!is_scraped || (row->served_ns && row->served_ns <= scrapers->all_seen_ns));
}

static void drop_idle_rows(const struct metrics *metrics, struct map *rows)
{
    VECTOR(struct row_key) idle = {0};
    const struct row_value *row = NULL;
    const void *key = NULL;

    for (size_t cursor = 0; (row = map_next(rows, &cursor, &key));) {
        struct row_key copy = {0};

        memcpy(&copy, key, rows->key_size);
        if (is_idle(metrics, row) && vector_push(&idle, copy))
            break;
    }
    vector_for_each (gone, &idle)
        map_remove(rows, gone);
    vector_free(&idle);
}

void metrics_tick(struct metrics *metrics, uint64_t now_ns)
{
    pthread_mutex_lock(&metrics->lock);
    metrics->now_ns = now_ns;
    if (now_ns - metrics->swept_ns >= SWEEP_PERIOD_NS) {
        metrics->swept_ns = now_ns;
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            if (metrics->rows[metric].count >= metrics->rows_per_metric)
                drop_idle_rows(metrics, &metrics->rows[metric]);
    }
    pthread_mutex_unlock(&metrics->lock);
}

static void write_label(FILE *out, bool is_first, const char *name, const char *value)
{
    fprintf(out, "%c%s=\"", is_first ? '{' : ',', name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            fputc('\\', out);
        fputc(*value, out);
    }
    fputc('"', out);
}

struct line {
    const struct metric_name *metric;
    const char *values; /* as in a row_key */
    const char *suffix;
    const char *limit; /* of a bucket */
};

static void write_line(FILE *out, struct line line, uint64_t value, bool is_time)
{
    int labels = 0;

    fprintf(out, "%s%s", line.metric->name, line.suffix);
    for (; labels < METRIC_LABELS && line.metric->labels[labels]; labels++) {
        write_label(out, !labels, line.metric->labels[labels], line.values);
        line.values += strlen(line.values) + 1;
    }
    if (line.limit)
        write_label(out, !labels++, "le", line.limit);
    fputs(labels ? "} " : " ", out);
    if (is_time)
        fprintf(out, "%llu.%09llu\n", value / NS_PER_SECOND, value % NS_PER_SECOND);
    else
        fprintf(out, "%" PRIu64 "\n", value);
}

/* A NULL row is an empty one. */
static void write_histogram(FILE *out, const struct metric_name *metric, const char *key,
                            const struct row_value *row)
{
    uint64_t count = 0;

    for (int i = 0; i < DURATION_BUCKETS; i++) {
        char limit[16] = "+Inf";

        if (i < DURATION_BUCKETS - 1)
            snprintf(limit, sizeof(limit), "%.6f", (double)durations_limit_ns(i) / NS_PER_SECOND);
        count += row ? row->buckets[i] : 0;
        write_line(out, (struct line){metric, key, "_bucket", limit}, count, false);
    }
    write_line(out, (struct line){metric, key, "_sum", NULL}, row ? row->value : 0, true);
    write_line(out, (struct line){metric, key, "_count", NULL}, count, false);
}

/* Whether a counter's value may be shown yet. Once it may, that holds for every scraper. */
static bool is_released(const struct scrapers *scrapers, struct row_value *row)
{
    /* What a row gained before anyone scraped is history, and no sudden rise. */
    bool is_old = row->born_ns + SCRAPERS_PATIENCE_NS < scrapers->last_ns;

    row->listed_ns = row->listed_ns ?: is_old ? row->born_ns : scrapers->last_ns;
    return row->listed_ns <= scrapers->all_seen_ns;
}

static void write_row(FILE *out, const struct scrapers *scrapers, struct line line,
                      struct row_value *row)
{
    bool shows_value = line.metric->type == METRIC_GAUGE || is_released(scrapers, row);

    if (shows_value && !row->served_ns)
        row->served_ns = scrapers->last_ns;
    if (line.metric->type == METRIC_HISTOGRAM)
        write_histogram(out, line.metric, line.values, shows_value ? row : NULL);
    else
        write_line(out, line, shows_value ? row->value : 0, strstr(line.metric->name, "_seconds"));
}

void metrics_write(struct metrics *metrics, const struct scrape *scrape, FILE *out)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};

    pthread_mutex_lock(&metrics->lock);
    scrapers_add(&metrics->scrapers, scrape);
    for (int id = 0; id < METRIC_COUNT; id++) {
        const struct metric_name *metric = &metric_names[id];
        struct row_value *row = NULL;
        const void *key = NULL;

        if (metrics->rows[id].count)
            fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                    types[metric->type]);
        for (size_t cursor = 0; (row = map_next(&metrics->rows[id], &cursor, &key));)
            write_row(out, &metrics->scrapers, (struct line){metric, key, "", NULL}, row);
    }
    pthread_mutex_unlock(&metrics->lock);
}
