/*
 * Outliers and spans are rows of numbers, printed directly: as json-c objects they would take a
 * hundred times the memory. Instants count from the result's start, so that doubles hold them.
 */
#include "output/html/html_result.h"

#include <errno.h>
#include <inttypes.h>

#include "model/scope.h"
#include "output/html/html_points.h"
#include "output/json/json_build.h"
#include "output/json/json_printout.h"
#include "output/text/text_page.h"

#define NUMBERS(writer, ...)                                                                       \
    print_numbers(writer, (const int64_t[]){__VA_ARGS__},                                          \
                  ARRAY_SIZE(((const int64_t[]){__VA_ARGS__})))
#define ROW(writer, ...) (open_array(writer), NUMBERS(writer, __VA_ARGS__), close_array(writer))

struct writer {
    const struct result *result;
    const struct histogram *histogram;
    const struct html_points *points;
    struct html_cursor *cursor;
    size_t weight_limit;
    struct culprit_index causes;
    struct culprit_index tasks; /* the causes of points, told apart by pid too */
    json_object *texts;         /* rows refer to these by number */
    json_object *text_numbers;  /* by text */
    FILE *out;
    bool needs_comma;
    bool failed;
};

static void open_array(struct writer *writer)
{
    fputs(writer->needs_comma ? ",[" : "[", writer->out);
    writer->needs_comma = false;
}

static void close_array(struct writer *writer)
{
    fputc(']', writer->out);
    writer->needs_comma = true;
}

/* A page holds millions of numbers, and fprintf would take most of its time. */
static void print_numbers(struct writer *writer, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char text[24];
        char *first = text + sizeof(text);
        uint64_t rest = numbers[i] < 0 ? -(uint64_t)numbers[i] : (uint64_t)numbers[i];

        do
            *--first = (char)('0' + rest % 10);
        while (rest /= 10);
        if (numbers[i] < 0)
            *--first = '-';
        if (writer->needs_comma)
            *--first = ',';
        fwrite_unlocked(first, 1, (size_t)(text + sizeof(text) - first), writer->out);
        writer->needs_comma = true;
    }
}

static void add_rows(json_object *object, const char *key, struct writer *writer,
                     void (*print)(struct writer *writer))
{
    struct json_printout printout;

    if (json_printout_open(&printout)) {
        writer->failed = true;
        return;
    }
    writer->out = printout.out;
    writer->needs_comma = false;
    open_array(writer);
    print(writer);
    close_array(writer);
    writer->failed |= json_printout_add(&printout, object, key) != 0;
}

/* -1 for NULL. */
static int64_t text_number(struct writer *writer, const char *text)
{
    json_object *known = NULL;

    if (!text)
        return -1;
    if (json_object_object_get_ex(writer->text_numbers, text, &known))
        return json_object_get_int64(known);
    size_t number = json_object_array_length(writer->texts);
    json_set_number(writer->text_numbers, text, number);
    writer->failed |= json_object_array_add(writer->texts, json_object_new_string(text)) != 0;
    return (int64_t)number;
}

static int64_t description_number(struct writer *writer, const struct culprit *culprit)
{
    char text[512];

    return text_number(writer, culprit_describe(culprit, text, sizeof(text)));
}

static int64_t address_number(struct writer *writer, enum kind kind, uint64_t address)
{
    char text[24];

    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    return text_number(writer, kind == KIND_FAULT ? text : NULL);
}

static int64_t cause_number(struct writer *writer, const struct culprit *culprit)
{
    int number = culprit_index_add(&writer->causes, culprit);

    writer->failed |= number < 0;
    return number;
}

static int64_t since(uint64_t origin_ns, uint64_t time_ns)
{
    return (int64_t)(time_ns - origin_ns);
}

static void print_histogram(struct writer *writer)
{
    const struct histogram *histogram = writer->histogram;

    for (unsigned bucket = 0; histogram && bucket < HISTOGRAM_BUCKETS; bucket++)
        if (histogram->buckets[bucket])
            ROW(writer, histogram_bucket_low(bucket), histogram_bucket_middle(bucket),
                histogram->buckets[bucket]);
}

/* Leaves the array open for the causes. */
static void open_outlier(struct writer *writer, const struct point *point)
{
    open_array(writer);
    NUMBERS(writer, since(writer->result->start_ns, point->start_ns), point->duration_ns,
            point->iteration, point->excess_ns, point->unexplained_ns,
            point->state << 1 | point->incomplete,
            writer->result->series.shape == SHAPE_MARKED ? point->tid : 0,
            text_number(writer, point->label));
}

static void print_point(struct writer *writer, const struct point *point)
{
    open_outlier(writer, point);
    for (size_t i = 0; i < point->cause_count; i++) {
        const struct point_cause *cause = &point->causes[i];
        int task =
            culprit_index_add(&writer->tasks, &writer->points->culprits.list.items[cause->culprit]);

        writer->failed |= task < 0;
        NUMBERS(writer, task, cause->ns);
    }
    close_array(writer);
}

static void print_tasks(struct writer *writer)
{
    vector_for_each (task, &writer->tasks.list)
        ROW(writer, cause_number(writer, task), description_number(writer, task), task->pid);
}

/* The threshold may have risen since an outlier was judged. */
static bool belongs(const struct writer *writer, uint32_t series, uint64_t duration_ns)
{
    return series == writer->result->series.id && duration_ns > writer->result->series.threshold_ns;
}

static void print_points(struct writer *writer)
{
    for (size_t *next = &writer->cursor->point; *next < writer->points->heap.count; ++*next) {
        const struct point *point = &writer->points->heap.items[*next];

        if (point->series > writer->result->series.id)
            return;
        if (belongs(writer, point->series, point->duration_ns))
            print_point(writer, point);
    }
}

/* The analysis renames what carries a software device's messages, and a wait on an idle CPU. */
static bool stands_for(const struct cause *cause, const struct culprit *own,
                       const struct span *span)
{
    struct culprit as_transport = *own;

    as_transport.kind = KIND_TRANSPORT;
    if (cause->culprit.root)
        return own->kind == KIND_BLOCKED && own->name == cause->culprit.name &&
               span->end_ns > cause->start_ns;
    if (cause->culprit.participant != own->participant || span->end_ns <= cause->start_ns)
        return false;
    if (span->flags & SPAN_TRANSPORT && cause->culprit.kind == KIND_TRANSPORT)
        return cause->culprit.name == (span->detail ? span->detail : span->name);
    if (span->flags & SPAN_IDLE)
        return kind_is_off_cpu(cause->culprit.kind) && cause->start_ns >= span->start_ns;
    return culprit_same(&cause->culprit, own) || culprit_same(&cause->culprit, &as_transport);
}

/* The place among the outlier's causes of the one that a span is part of, or -1. */
static int64_t blamed_cause(const struct outlier *outlier, const struct culprit *own,
                            const struct span *span)
{
    if (span->start_ns < outlier->start_ns + outlier->duration_ns)
        vector_for_each (cause, &outlier->causes)
            if (stands_for(cause, own, span))
                return cause - outlier->causes.items;
    return -1;
}

static int64_t blamed_root(const struct outlier *outlier, const struct timeline_span *entry)
{
    vector_for_each (cause, &outlier->causes)
        if (entry->root && cause->culprit.root &&
            culprit_same(&cause->culprit.root->culprit, &entry->root->culprit))
            return cause - outlier->causes.items;
    return -1;
}

static void print_span(struct writer *writer, const struct outlier *outlier,
                       const struct timeline_span *entry)
{
    const struct span *span = &entry->span;
    struct culprit culprit = culprit_of_span(span, entry->participant);
    const struct hop *other = entry->hop && entry->hop->waiter ? entry->hop : NULL;
    char thread[128] = "";

    if (entry->role == TIMELINE_GAP)
        culprit.name = "between two clock reads";
    open_array(writer);
    NUMBERS(writer, since(outlier->start_ns, span->start_ns), since(span->start_ns, span->end_ns),
            entry->participant, span->cpu, span->kind, entry->role == TIMELINE_GAP,
            description_number(writer, &culprit),
            entry->hop ? blamed_root(outlier, entry) : blamed_cause(outlier, &culprit, span),
            text_number(writer, span->stack));
    /* Another thread's name and id follow, and for a link the thread that it woke: 0 is this one.
     */
    if (other) {
        snprintf(thread, sizeof(thread), "%s (tid %u)", other->comm ?: "thread", other->tid);
        NUMBERS(writer, text_number(writer, thread), other->tid);
    }
    if (other && entry->role == TIMELINE_LINK)
        NUMBERS(writer, other->waiter->waiter ? other->waiter->tid : 0);
    close_array(writer);
}

static void print_in_full(struct writer *writer, const struct outlier *outlier)
{
    struct point point = point_of(outlier, writer->result->series.id);

    open_array(writer);
    open_outlier(writer, &point);
    close_array(writer);
    open_array(writer);
    vector_for_each (cause, &outlier->causes)
        ROW(writer, cause_number(writer, &cause->culprit), cause->ns, cause->traced_ns,
            since(outlier->start_ns, cause->start_ns), cause->culprit.cpu,
            description_number(writer, &cause->culprit),
            text_number(writer, cause->culprit.root ? cause->culprit.root->stack ?: cause->stack
                                                    : cause->stack),
            address_number(writer, cause->culprit.kind, cause->address), cause->culprit.pid);
    close_array(writer);
    open_array(writer);
    vector_for_each (entry, &outlier->timeline)
        print_span(writer, outlier, entry);
    close_array(writer);
    open_array(writer);
    vector_for_each (sample, &outlier->samples)
        ROW(writer, since(outlier->start_ns, sample->time_ns),
            text_number(writer, text_sample(sample).text));
    close_array(writer);
    close_array(writer);
}

static void print_timelines(struct writer *writer)
{
    size_t weight = 0;
    uint64_t least_ns = UINT64_MAX;

    vector_for_each (outlier, &writer->result->outliers) {
        if (weight >= writer->weight_limit)
            return;
        if (outlier->iteration == OUTLIER_UNKNOWN_ITERATION)
            continue;
        print_in_full(writer, outlier);
        weight += outlier_weight(outlier);
        least_ns = outlier->duration_ns;
    }
    for (size_t *next = &writer->cursor->example; *next < writer->points->examples.count; ++*next) {
        const struct example *example = &writer->points->examples.items[*next];

        if (example->series > writer->result->series.id)
            return;
        if (belongs(writer, example->series, example->outlier.duration_ns) &&
            example->outlier.duration_ns <= least_ns && weight < writer->weight_limit) {
            print_in_full(writer, &example->outlier);
            weight += outlier_weight(&example->outlier);
        }
    }
}

static void add_totals(json_object *object, struct writer *writer)
{
    json_object *totals = json_add_array(object, "totals");

    vector_for_each (total, &writer->result->causes) {
        json_object *entry = json_append_object(totals);

        json_set_signed(entry, "cause", cause_number(writer, &total->culprit));
        json_set_number(entry, "count", total->count);
        json_set_number(entry, "ns", total->ns);
        json_set_number(entry, "worst", total->worst_ns);
        json_set_number(entry, "period", total->period_ns);
        json_set_number(entry, "bursts", total->burst_count);
        json_set_text(entry, "stack", total->stack);
    }
}

static void add_causes(json_object *object, const struct writer *writer)
{
    json_object *causes = json_add_array(object, "causes");
    char text[512];

    vector_for_each (culprit, &writer->causes.list) {
        json_object *entry = json_append_object(causes);
        struct culprit anywhere = *culprit;

        anywhere.pid = 0;
        json_set_text(entry, "text", culprit_describe(culprit, text, sizeof(text)));
        json_set_text(entry, "family", culprit_describe(&anywhere, text, sizeof(text)));
        json_set_text(entry, "kind", kind_name(culprit->kind));
        json_set_number(entry, "side", culprit->participant);
    }
}

static void add_samples(json_object *object, const struct result *result)
{
    json_object *samples = json_add_array(object, "samples");

    vector_for_each (total, &result->samples) {
        json_object *entry = json_append_object(samples);

        json_set_text(entry, "text", text_sample(&total->sample).text);
        json_set_number(entry, "inOutliers", total->in_outliers);
        json_set_number(entry, "elsewhere", total->elsewhere);
    }
}

static void add_figures(json_object *object, const struct report *report,
                        const struct result *result)
{
    struct covered covered = scope_of_result(report, result);
    const struct latency *latency = &result->latency;
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"bytes", result->series.message_bytes},
        {"threshold", result->series.threshold_ns},
        {"from", covered.start_ns - result->start_ns},
        {"to", covered.end_ns - result->start_ns},
        {"covered", covered.ns},
        {"count", latency->count},
        {"min", latency->min},
        {"p50", latency->p50},
        {"mean", latency->mean},
        {"stddev", latency->stddev},
        {"p99", latency->p99},
        {"p99_9", latency->p99_9},
        {"max", latency->max},
        {"outlierCount", result->outlier_count},
        {"incompleteCount", result->incomplete_count},
        {"openCount", result->open_count},
        {"abandonedCount", result->abandoned_count},
        {"excess", result->excess_ns},
        {"unexplained", result->unexplained_ns},
        {"unexplainedCount", result->unexplained_count},
        {"unexplainedWorst", result->unexplained_worst_ns},
        {"samplesInOutliers", result->samples_in_outliers},
        {"samplesElsewhere", result->samples_elsewhere},
    };

    json_set_text(object, "name", result->series.name);
    json_set_text(object, "test",
                  scope_of_test(report, result, (char[SCOPE_TEST_SIZE]){0}, SCOPE_TEST_SIZE));
    json_set_flag(object, "interruptions", result->series.flags & SERIES_INTERRUPTIONS);
    json_set_flag(object, "twoEnds", result->series.shape <= SHAPE_ONE_SIDED);
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        json_set_number(object, figures[i].key, figures[i].value);
}

int html_histogram_fill(json_object *object, const struct histogram *histogram)
{
    struct writer writer = {.histogram = histogram};

    json_set_number(object, "min", histogram->min);
    json_set_number(object, "max", histogram->max);
    add_rows(object, "histogram", &writer, print_histogram);
    return writer.failed ? -ENOMEM : 0;
}

int html_result_fill(json_object *object, const struct html_source *source,
                     const struct result *result, size_t weight_limit, struct html_cursor *cursor)
{
    const struct html_points *points = source->points;
    struct writer writer = {.result = result,
                            .histogram = result->histogram,
                            .points = points,
                            .cursor = cursor,
                            .weight_limit = weight_limit,
                            .tasks.by_pid = true,
                            .texts = json_add_array(object, "texts"),
                            .text_numbers = json_object_new_object()};

    writer.failed = !writer.texts || !writer.text_numbers || points->error;
    if (!writer.failed) {
        add_figures(object, source->report, result);
        /* Outliers up to this long may have found no room. */
        json_set_number(object, "cutoff",
                        points->dropped_ns ? points->dropped_ns + result->series.median_ns : 0);
        add_totals(object, &writer);
        add_rows(object, "histogram", &writer, print_histogram);
        add_rows(object, "points", &writer, print_points);
        add_rows(object, "tasks", &writer, print_tasks);
        add_rows(object, "timelines", &writer, print_timelines);
        add_causes(object, &writer);
        add_samples(object, result);
    }
    json_object_put(writer.text_numbers);
    culprit_index_free(&writer.causes);
    culprit_index_free(&writer.tasks);
    return writer.failed ? -ENOMEM : 0;
}
