/* The table of causes over all outliers. */
#include "base/format.h"
#include "output/text/text_page.h"

#define SCREEN_ROWS 7
#define SMALL_PART 200 /* a cause below one part in so many is folded into the last row */

struct cause_row {
    struct cause_total total;
    bool both;
};

NAMED_VECTOR(cause_rows, struct cause_row);

static bool is_twin(const struct culprit *a, const struct culprit *b)
{
    struct culprit mirrored = *b;

    mirrored.participant = !b->participant;
    return culprit_same(a, &mirrored);
}

static void merge(struct cause_row *row, const struct cause_total *twin, uint64_t outlier_count)
{
    row->both = true;
    row->total.count = MIN(row->total.count + twin->count, outlier_count);
    row->total.ns += twin->ns;
    row->total.worst_ns = MAX(row->total.worst_ns, twin->worst_ns);
    row->total.period_ns = row->total.period_ns ?: twin->period_ns;
    row->total.burst_count = 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause_total *a = left;
    const struct cause_total *b = right;

    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : culprit_compare(&a->culprit, &b->culprit);
}

/* One culprit that hits both ends is one row. */
static void list_rows(const struct report *report, const struct result *result,
                      struct cause_rows *rows)
{
    vector_for_each (total, &result->causes) {
        struct cause_row *twin = NULL;

        vector_for_each (row, rows)
            if (!twin && report->participants.count <= ROLE_COUNT &&
                is_twin(&row->total.culprit, &total->culprit))
                twin = row;
        if (twin)
            merge(twin, total, result->outlier_count);
        else if (vector_push(rows, (struct cause_row){*total, false}))
            break;
    }
    vector_sort(rows, largest_first);
}

struct cause_total text_largest_cause(const struct report *report, const struct result *result)
{
    struct cause_rows rows = {0};

    list_rows(report, result, &rows);
    struct cause_total largest = rows.count ? rows.items->total : (struct cause_total){0};
    vector_free(&rows);
    return largest;
}

static void write_figures(const struct text_page *page, const struct result *result, uint64_t ns,
                          uint64_t count, uint64_t worst_ns, const char *place)
{
    fprintf(page->out, "  %5s %9s %9s  %-*s  ", format_share(ns, result->excess_ns).text,
            count ? format_count(count).text : "", format_duration(worst_ns).text,
            page->place_width, place);
}

static void write_row(const struct text_page *page, const struct result *result,
                      const struct cause_row *row)
{
    const struct cause_total *total = &row->total;
    const struct culprit *culprit = &total->culprit;
    struct place place =
        row->both ? (struct place){"both"} : text_place(page->report, culprit->participant);

    write_figures(page, result, total->ns, total->count, total->worst_ns,
                  culprit->kind == KIND_FABRIC ? "" : place.text);
    text_print(page, STYLE_BOLD, "%-9s", kind_name(culprit->kind));
    fprintf(page->out, "  %s", text_culprit(culprit, 0).text);
    if (total->period_ns)
        fprintf(page->out, ", every %s", format_duration(total->period_ns).text);
    else if (total->burst_count == 1)
        fputs(", in one burst", page->out);
    else if (total->burst_count)
        fprintf(page->out, ", in %s bursts", format_count(total->burst_count).text);
    fputc('\n', page->out);
}

void text_write_causes(const struct text_page *page, const struct result *result)
{
    struct cause_rows rows = {0};
    struct cause_total folded = {0};

    list_rows(page->report, result, &rows);
    text_print(page, STYLE_DIM, "  share     count     worst  %-*s  cause", page->place_width,
               "where");
    fputc('\n', page->out);
    for (size_t i = 0; i < rows.count; i++) {
        const struct cause_total *total = &rows.items[i].total;
        bool is_last = i + 1 == rows.count && !folded.count;

        if (page->options->all_causes || is_last ||
            (i < SCREEN_ROWS && total->ns >= result->excess_ns / SMALL_PART)) {
            write_row(page, result, &rows.items[i]);
            continue;
        }
        folded.count++;
        folded.ns += total->ns;
        folded.worst_ns = MAX(folded.worst_ns, total->worst_ns);
    }
    if (folded.count) {
        write_figures(page, result, folded.ns, 0, folded.worst_ns, "");
        fprintf(page->out, "%s smaller causes\n", format_count(folded.count).text);
    }
    if (result->unexplained_ns) {
        write_figures(page, result, result->unexplained_ns, result->unexplained_count,
                      result->unexplained_worst_ns, "");
        fputs("unexplained\n", page->out);
    }
    vector_free(&rows);
}
