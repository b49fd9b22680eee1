/* One outlier: its causes in time order, and on request its whole timeline. */
#include <string.h>

#include "base/format.h"
#include "base/text.h"
#include "output/text/text_page.h"

#define SCREEN_CAUSES 5
#define SMALL_PART 200
#define SCREEN_SAMPLES 3
#define STACK_FRAMES 8
#define CULPRIT_WIDTH 44
#define MAX_NESTING 8

static struct formatted format_offset(uint64_t instant_ns, uint64_t origin_ns)
{
    struct formatted out;

    snprintf(out.text, sizeof(out.text), "%c%.30s", instant_ns < origin_ns ? '-' : '+',
             format_duration(MAX(instant_ns, origin_ns) - MIN(instant_ns, origin_ns)).text);
    return out;
}

static void write_line(const struct text_page *page, const char *place, const char *offset,
                       const char *kind, const char *what, uint64_t ns)
{
    fprintf(page->out, "  %-*s %10s  ", page->place_width, place, offset);
    text_print(page, STYLE_BOLD, "%-9s", kind);
    fprintf(page->out, "  %-*s %9s\n", CULPRIT_WIDTH, what, format_duration(ns).text);
}

static void write_stack(const struct text_page *page, const char *stack)
{
    size_t end = strlen(stack);

    for (size_t shown = 0; end && (shown < STACK_FRAMES || page->options->all_causes); shown++) {
        const char *separator = memrchr(stack, ';', end);
        size_t start = separator ? (size_t)(separator - stack) + 1 : 0;
        char frame[256];

        snprintf(frame, sizeof(frame), "%.*s", (int)(end - start), stack + start);
        text_print(page, STYLE_DIM, "%*s%s", page->place_width + 28, "", PRINTABLE(frame));
        fputc('\n', page->out);
        end = SATURATING_SUB(start, 1);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct cause *a = left;
    const struct cause *b = right;

    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : culprit_compare(&a->culprit, &b->culprit);
}

static void write_causes(const struct text_page *page, const struct outlier *outlier)
{
    struct cause_list shown = {0};
    uint64_t folded_ns = 0;
    char folded[64];

    vector_for_each (cause, &outlier->causes) {
        bool matters = shown.count < SCREEN_CAUSES && cause->ns >= outlier->excess_ns / SMALL_PART;
        bool is_last = shown.count + 1 == outlier->causes.count;

        if (!(matters || is_last || page->options->all_causes) || vector_push(&shown, *cause))
            folded_ns += cause->ns;
    }
    vector_sort(&shown, by_start);
    vector_for_each (cause, &shown) {
        const struct culprit *culprit = &cause->culprit;

        write_line(
            page,
            culprit->kind == KIND_FABRIC ? "" : text_place(page->report, culprit->participant).text,
            format_offset(cause->start_ns, outlier->start_ns).text, kind_name(culprit->kind),
            text_culprit(culprit, cause->address).text, cause->ns);
        if (culprit->call_site)
            fprintf(page->out, "%*s%s\n", page->place_width + 26, "",
                    PRINTABLE(culprit->call_site));
        const char *stack =
            culprit->root && culprit->root->stack ? culprit->root->stack : cause->stack;

        if (stack &&
            (page->options->all_causes || culprit_same(culprit, &outlier->causes.items->culprit)))
            write_stack(page, stack);
    }
    snprintf(folded, sizeof(folded), "%zu smaller causes", outlier->causes.count - shown.count);
    if (folded_ns)
        write_line(page, "", "", "", folded, folded_ns);
    if (outlier->unexplained_ns)
        write_line(page, "", "", "", "unexplained", outlier->unexplained_ns);
    vector_free(&shown);
}

static size_t count_like(const struct sample *sample, const struct sample *from,
                         const struct sample *limit)
{
    size_t count = 0;

    for (; from < limit; from++)
        count += from->ip == sample->ip;
    return count;
}

static void write_samples(const struct text_page *page, const struct sample_list *samples)
{
    size_t shown = 0;

    vector_for_each (sample, samples) {
        if (count_like(sample, samples->items, sample))
            continue;
        if (shown++ == SCREEN_SAMPLES) {
            fputs(", ...", page->out);
            break;
        }
        fprintf(page->out, "%s%s", shown == 1 ? "  sampled in it: " : ", ",
                text_sample(sample).text);
        size_t count = count_like(sample, sample, samples->items + samples->count);
        if (count > 1)
            fprintf(page->out, " x%zu", count);
    }
    if (shown)
        fputc('\n', page->out);
}

void text_write_outlier(const struct text_page *page, const struct result *result,
                        const struct outlier *outlier, const char *title)
{
    uint64_t median_ns = result->series.median_ns;

    fputc('\n', page->out);
    text_print(page, STYLE_BOLD, "%s#%s  %s", title,
               outlier->iteration == OUTLIER_UNKNOWN_ITERATION
                   ? "?"
                   : format_count((uint64_t)outlier->iteration).text,
               format_duration(outlier->duration_ns).text);
    if (median_ns && outlier->duration_ns / median_ns >= 10)
        fprintf(page->out, ", %s x the median",
                format_count(outlier->duration_ns / median_ns).text);
    else if (median_ns)
        fprintf(page->out, ", %.1f x the median", (double)outlier->duration_ns / (double)median_ns);
    if (result->series.shape == SHAPE_MARKED && outlier->tid)
        fprintf(page->out, ", thread %u", outlier->tid);
    if (outlier->rank)
        fprintf(page->out, " of rank %u; all ranks lost %s", outlier->rank - 1,
                format_duration(outlier->excess_ns).text);
    if (outlier->state != OUTLIER_ENDED)
        text_print(page, STYLE_WARNING,
                   outlier->state == OUTLIER_OPEN ? "  still open" : "  abandoned");
    if (outlier->incomplete)
        text_print(page, STYLE_WARNING, "  incomplete: events were lost");
    fputc('\n', page->out);
    if (outlier->label)
        fprintf(page->out, "  label: %s\n", PRINTABLE(outlier->label));
    write_causes(page, outlier);
    write_samples(page, &outlier->samples);
}

static void write_span(const struct text_page *page, const struct outlier *outlier,
                       const struct timeline_span *entry, int depth)
{
    const struct span *span = &entry->span;
    const struct culprit culprit = culprit_of_span(span, entry->participant);
    char what[1200];
    bool is_of_other = entry->hop && entry->hop->waiter;

    if (entry->role == TIMELINE_LINK)
        return;
    snprintf(what, sizeof(what), "%*s%s%s%s", 2 * depth, "",
             is_of_other ? PRINTABLE(entry->hop->comm) : "", is_of_other ? ": " : "",
             entry->role == TIMELINE_GAP ? "between two clock reads"
                                         : text_culprit(&culprit, span->address).text);
    write_line(page, text_place(page->report, entry->participant).text,
               format_offset(span->start_ns, outlier->start_ns).text,
               entry->role == TIMELINE_GAP ? "gap" : kind_name(span->kind), what,
               span->end_ns - span->start_ns);
}

static int depth_of(const struct timeline *timeline, const struct timeline_span *entry)
{
    int depth = 0;

    for (const struct timeline_span *outer = timeline->items; outer < entry; outer++)
        depth += outer->participant == entry->participant && outer->role != TIMELINE_LINK &&
                 outer->span.end_ns > entry->span.start_ns;
    return MIN(depth, MAX_NESTING);
}

void report_text_write_timeline(FILE *out, const struct report *report, const struct result *result,
                                const struct outlier *outlier, const struct text_options *options)
{
    struct text_options in_full = *options;
    const struct text_page page = text_page_of(out, report, &in_full);
    char title[600] = "";

    in_full.all_causes = true;
    if (result->series.name)
        snprintf(title, sizeof(title), "%s ", PRINTABLE(result->series.name));
    else if (report->results.count > 1)
        snprintf(title, sizeof(title), "%s ", format_bytes(result->series.message_bytes).text);
    text_write_outlier(&page, result, outlier, title);
    if (report->job)
        return;
    fputs(outlier->timeline.count ? "\ntimeline, blamed or not:\n" : "\nno event overlaps it\n",
          out);
    vector_for_each (entry, &outlier->timeline)
        write_span(&page, outlier, entry, depth_of(&outlier->timeline, entry));
}
