#include "output/text/report_text.h"

#include <string.h>

#include "base/format.h"
#include "base/parse.h"
#include "base/text.h"
#include "model/scope.h"
#include "output/text/text_page.h"

#define SCREEN_SAMPLES 4
#define SCREEN_RESULTS 3
#define SCREEN_PARTS 4
#define BITS_PER_GBIT 1000000000

static const char *what_is_timed(const struct series *series)
{
    if (series->flags & SERIES_INTERRUPTIONS)
        return "interruption";
    if (series->shape == SHAPE_MARKED)
        return series->flags & SERIES_WAKE_UPS ? "wake-up" : "duration";
    return series->shape == SHAPE_SPIN ? "clock read" : "round trip";
}

static struct description label_of(const struct result *result)
{
    struct description label;

    text_printable(result->series.name ?: format_bytes(result->series.message_bytes).text,
                   label.text, sizeof(label.text));
    return label;
}

static void write_latency(const struct text_page *page, const struct result *result)
{
    const struct latency *latency = &result->latency;

    if (!latency->count) {
        fprintf(page->out, "%s  unavailable: nothing was timed\n", what_is_timed(&result->series));
        return;
    }
    fprintf(page->out, "%s  min %s  p50 %s  mean %s  stddev %s  p99 %s  p99.9 %s  ",
            what_is_timed(&result->series), format_duration(latency->min).text,
            format_duration(latency->p50).text, format_duration(latency->mean).text,
            format_duration(latency->stddev).text, format_duration(latency->p99).text,
            format_duration(latency->p99_9).text);
    text_print(page, STYLE_BOLD, "max %s", format_duration(latency->max).text);
    fputc('\n', page->out);
}

/* Outliers explain only the time above the median. Sometimes the median itself is the trouble. */
static void write_typical(const struct text_page *page, const struct result *result)
{
    bool matters = result->latency.p50 > result->series.threshold_ns || page->options->all_causes ||
                   facts_get(report_facts(page->report, PARTICIPANT_LOCAL), FACT_LOAD);

    vector_for_each (part, &result->typical)
        matters |=
            part->culprit.mechanism == MECHANISM_TIMER_SLACK && part->ns > result->latency.p50 / 4;
    if (!matters || !result->typical.count)
        return;
    fputs("the median:", page->out);
    for (size_t i = 0; i < MIN(result->typical.count, SCREEN_PARTS); i++) {
        const struct cause *part = &result->typical.items[i];
        bool has_place = result->series.shape != SHAPE_MARKED && part->culprit.kind != KIND_FABRIC;

        fprintf(page->out, "%s %s %s", i ? ";" : "", format_duration(part->ns).text,
                text_culprit(&part->culprit, 0).text);
        if (has_place)
            fprintf(page->out, " (%s)", text_place(page->report, part->culprit.participant).text);
    }
    fputc('\n', page->out);
}

static void write_unfinished(const struct text_page *page, const struct result *result)
{
    if (result->open_count)
        fprintf(page->out, "%s still open at the end%s", format_count(result->open_count).text,
                result->abandoned_count ? "; " : "\n");
    if (result->abandoned_count)
        fprintf(page->out, "%s abandoned\n", format_count(result->abandoned_count).text);
}

static void write_pauses(const struct text_page *page, const struct result *result)
{
    uint64_t whole_ns = MAX(result->end_ns - result->start_ns, result->paused_ns);

    if (result->paused_ns)
        fprintf(page->out,
                "%.1f%% of the time was measured: with no CPU to spare, the loop paused while "
                "whylat worked\n",
                100 - 100 * (double)result->paused_ns / (double)whole_ns);
}

static void write_samples(const struct text_page *page, const struct result *result)
{
    size_t count = page->options->all_causes ? result->samples.count
                                             : MIN(result->samples.count, SCREEN_SAMPLES);

    if (!count)
        return;
    fprintf(page->out, "\n%s samples in outliers, %s elsewhere\n",
            format_count(result->samples_in_outliers).text,
            format_count(result->samples_elsewhere).text);
    text_print(page, STYLE_DIM, "  in outliers  elsewhere  address");
    fputc('\n', page->out);
    for (size_t i = 0; i < count; i++) {
        const struct sample_total *total = &result->samples.items[i];

        fprintf(page->out, "  %11s %10s  %s\n",
                format_share(total->in_outliers, result->samples_in_outliers).text,
                format_share(total->elsewhere, result->samples_elsewhere).text,
                text_sample(&total->sample).text);
    }
}

/* The count of all iterations is the whole run's, so a narrowed view gives its time instead. */
static void write_tally(const struct text_page *page, const struct result *result)
{
    const char *unit = result->series.flags & SERIES_INTERRUPTIONS ? "interruption" : "iteration";
    uint64_t total = MAX(result->latency.count, result->outlier_count);
    const char *plural = text_plural(total);
    const char *narrowed = scope_of(page->report).words;
    struct formatted count = format_count(total);
    struct formatted outliers = format_count(result->outlier_count);
    struct formatted threshold = format_duration(result->series.threshold_ns);
    struct formatted lost = format_duration(result->excess_ns);

    fputc('\n', page->out);
    if (narrowed && result->outlier_count)
        text_print(page, STYLE_BOLD, "%s outlier%s above %s %s lost %s in %s", outliers.text,
                   text_plural(result->outlier_count), threshold.text, PRINTABLE(narrowed),
                   lost.text, format_duration(scope_of_result(page->report, result).ns).text);
    else if (narrowed)
        fprintf(page->out, "no outliers above %s %s", threshold.text, PRINTABLE(narrowed));
    else if (result->outlier_count)
        text_print(page, STYLE_BOLD, "%s of %s %s%s above %s lost %s", outliers.text, count.text,
                   unit, plural, threshold.text, lost.text);
    else
        fprintf(page->out, "no outliers above %s in %s %s%s", threshold.text, count.text, unit,
                plural);
    fputc('\n', page->out);
}

static void write_result(const struct text_page *page, const struct result *result)
{
    if (result->series.name || page->report->results.count > 1) {
        fputc('\n', page->out);
        text_print(page, STYLE_BOLD, "%s", label_of(result).text);
        fputc('\n', page->out);
    }
    write_latency(page, result);
    write_typical(page, result);
    write_unfinished(page, result);
    write_pauses(page, result);
    if (result->outlier_count || result->latency.count)
        write_tally(page, result);
    if (result->outlier_count)
        text_write_causes(page, result);
    for (size_t i = 0; i < MIN(result->outliers.count, page->options->outliers); i++)
        text_write_outlier(page, result, &result->outliers.items[i], i ? "next: " : "worst: ");
    write_samples(page, result);
}

static void write_overview(const struct text_page *page)
{
    static const char row[] = "%-*s %12s %9s %9s %9s %9s  %s";
    const char *narrowed = scope_of(page->report).words;
    int width = 16;

    vector_for_each (result, &page->report->results)
        width = CLAMP((int)strlen(label_of(result).text), width, 48);
    if (narrowed)
        fprintf(page->out, "only outliers %s\n", PRINTABLE(narrowed));
    text_print(page, STYLE_DIM, row, width,
               page->report->results.items->series.name ? "name" : "size", "count", "p50", "p99.9",
               "max", "outliers", "top cause");
    fputc('\n', page->out);
    vector_for_each (result, &page->report->results) {
        struct cause_total top = text_largest_cause(page->report, result);
        const struct latency *latency = &result->latency;
        char cause[600] = "";

        if (top.ns && top.ns >= result->unexplained_ns)
            snprintf(cause, sizeof(cause), "%s %s", kind_name(top.culprit.kind),
                     text_culprit(&top.culprit, 0).text);
        else if (result->unexplained_ns)
            text_copy(cause, sizeof(cause), "unexplained");
        fprintf(page->out, row, width, label_of(result).text, format_count(latency->count).text,
                format_duration(latency->p50).text, format_duration(latency->p99_9).text,
                format_duration(latency->max).text, format_count(result->outlier_count).text,
                cause);
        fputc('\n', page->out);
    }
}

/* Returns whether the results are those of --load. */
static bool write_load(const struct text_page *page)
{
    const struct report *report = page->report;
    uint64_t rate = 0;

    if (report->results.count != 2 || !report->results.items[1].latency.count ||
        parse_unsigned(facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_LOAD) ?: "", &rate))
        return false;
    const struct latency *idle = &report->results.items[0].latency;
    const struct latency *loaded = &report->results.items[1].latency;
    bool is_fast = rate >= BITS_PER_GBIT;

    text_print(page, STYLE_BOLD,
               "beside a flow of %.3g %cbit/s, p50 went from %s to %s, and p99 from %s to %s",
               (double)rate / BITS_PER_GBIT * (is_fast ? 1 : 1000), is_fast ? 'G' : 'M',
               format_duration(idle->p50).text, format_duration(loaded->p50).text,
               format_duration(idle->p99).text, format_duration(loaded->p99).text);
    fputc('\n', page->out);
    return true;
}

static void write_results(const struct text_page *page)
{
    const struct report *report = page->report;
    bool abridged = report->results.count > SCREEN_RESULTS && !page->options->all_causes;
    const struct result *costliest = report->results.items;

    if (report->results.count > SCREEN_RESULTS)
        write_overview(page);
    vector_for_each (result, &report->results)
        if (result->excess_ns > costliest->excess_ns)
            costliest = result;
    /* Message sizes have an order of their own, and so do idle and loaded. */
    bool leads = !write_load(page) && costliest && (abridged || costliest->series.name);

    if (leads)
        write_result(page, costliest);
    vector_for_each (result, &report->results)
        if (!abridged && !(leads && result == costliest))
            write_result(page, result);
    if (!report->results.count)
        fputs("nothing was timed\n", page->out);
}

void report_text_write(FILE *out, const struct report *report, const struct text_options *options)
{
    const struct text_page page = text_page_of(out, report, options);
    const char *headline = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_HEADLINE);

    if (headline)
        fprintf(out, "%s\n", PRINTABLE(headline));
    (report->job ? text_write_job : write_results)(&page);
    text_write_foot(&page);
}
