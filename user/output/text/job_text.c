/* The report of an MPI job: what stopped it, who made it wait, and at which calls. */
#include <string.h>

#include "base/format.h"
#include "base/text.h"
#include "model/job.h"
#include "model/scope.h"
#include "output/text/text_page.h"

#define SCREEN_CAUSES 7
#define SCREEN_CALLS 4
#define SCREEN_LINES 4 /* of each other list */
#define SMALL_PART 200
#define SITE_PART 10 /* a cause with this much of the cost gets a line for its call site */

static size_t shown_of(const struct text_page *page, size_t count, size_t most)
{
    return page->options->all_causes ? count : MIN(count, most);
}

static void write_more(const struct text_page *page, size_t shown, size_t count)
{
    if (count > shown)
        fprintf(page->out, "  and %s more; --all-causes lists them\n",
                format_count(count - shown).text);
}

static struct formatted format_cost(uint64_t ns)
{
    const struct formatted time = format_duration(ns);
    int digits = (int)strcspn(time.text, " ");
    struct formatted cost;

    snprintf(cost.text, sizeof(cost.text), "%.*s rank-%.4s", MIN(digits, 20), time.text,
             time.text + digits + 1);
    return cost;
}

/* The table has a column for the rank. */
static struct description without_rank(const struct culprit *culprit)
{
    struct culprit alone = *culprit;

    alone.rank = 0;
    return text_culprit(&alone, 0);
}

static void write_absence(const struct text_page *page, const struct job_absence *absence)
{
    text_print(page, STYLE_BOLD, "  rank %u", absence->rank);
    if (!absence->last_call) {
        fputs(" left no recording\n", page->out);
        return;
    }
    fprintf(page->out, " on %s ", text_place(page->report, absence->participant).text);
    if (absence->has_ended)
        fputs("ended", page->out);
    else
        fprintf(page->out, "was still outside MPI %s", format_duration(absence->away_ns).text);
    fprintf(page->out, " after %s\n", PRINTABLE(absence->last_call));
    if (absence->cause.ns)
        fprintf(page->out, "    %s  %s\n", kind_name(absence->cause.culprit.kind),
                without_rank(&absence->cause.culprit).text);
}

static void write_hang(const struct text_page *page, const struct job *job)
{
    size_t waits = shown_of(page, job->waits.count, SCREEN_LINES);
    size_t absences = shown_of(page, job->absences.count, SCREEN_LINES);

    fputc('\n', page->out);
    text_print(page, STYLE_WARNING, "the job did not reach the end of MPI_Finalize");
    fputc('\n', page->out);
    for (size_t i = 0; i < waits; i++) {
        const struct job_wait *wait = &job->waits.items[i];

        fprintf(page->out, "  rank%s %s had waited %s in %s\n", text_plural(wait->count),
                wait->ranks, format_duration(wait->waited_ns).text, PRINTABLE(wait->call));
        if (wait->awaited)
            fprintf(page->out, "    never arrived: %s\n", wait->awaited);
    }
    write_more(page, waits, job->waits.count);
    for (size_t i = 0; i < absences; i++)
        write_absence(page, &job->absences.items[i]);
    write_more(page, absences, job->absences.count);
    if (job->waits.count && !job->absences.count && job->recorded_count == job->rank_count)
        fputs("  no rank that they wait for is outside MPI: a deadlock, or a stuck fabric\n",
              page->out);
}

static void write_figures(const struct text_page *page, const struct result *overall, uint64_t ns,
                          uint64_t count)
{
    fprintf(page->out, "  %5s %14s %7s  ", format_share(ns, overall->excess_ns).text,
            format_cost(ns).text, count ? format_count(count).text : "");
}

static void write_cause(const struct text_page *page, const struct result *overall,
                        const struct cause_total *total)
{
    const struct culprit *culprit = &total->culprit;
    char rank[16] = "";

    if (culprit->rank)
        snprintf(rank, sizeof(rank), "%u", culprit->rank - 1);
    write_figures(page, overall, total->ns, total->count);
    fprintf(page->out, "%5s  %-*s  ", rank, page->place_width,
            culprit->rank ? text_place(page->report, culprit->participant).text : "");
    text_print(page, STYLE_BOLD, "%-9s", kind_name(culprit->kind));
    fprintf(page->out, "  %s", without_rank(culprit).text);
    if (total->period_ns)
        fprintf(page->out, ", every %s", format_duration(total->period_ns).text);
    fputc('\n', page->out);
    if (culprit->call_site &&
        (page->options->all_causes || total->ns >= overall->excess_ns / SITE_PART)) {
        text_print(page, STYLE_DIM, "%*s%s", page->place_width + 52, "",
                   PRINTABLE(culprit->call_site));
        fputc('\n', page->out);
    }
}

static void write_causes(const struct text_page *page, const struct result *overall)
{
    size_t most = shown_of(page, overall->causes.count, SCREEN_CAUSES);
    uint64_t folded_ns = overall->excess_ns - overall->unexplained_ns;
    size_t shown = 0;

    text_print(page, STYLE_DIM, "  share           cost   calls   rank  %-*s  cause",
               page->place_width, "host");
    fputc('\n', page->out);
    for (; shown < most; shown++) {
        const struct cause_total *total = &overall->causes.items[shown];

        if (total->ns < overall->excess_ns / SMALL_PART && !page->options->all_causes)
            break;
        write_cause(page, overall, total);
        folded_ns -= MIN(total->ns, folded_ns);
    }
    if (shown < overall->causes.count) {
        write_figures(page, overall, folded_ns, 0);
        fprintf(page->out, "%*s%s smaller causes\n", page->place_width + 9, "",
                format_count(overall->causes.count - shown).text);
    }
    if (overall->unexplained_ns) {
        write_figures(page, overall, overall->unexplained_ns, overall->unexplained_count);
        fprintf(page->out, "%*sunexplained\n", page->place_width + 9, "");
    }
}

static void write_tally(const struct text_page *page, const struct job *job)
{
    const struct result *overall = &job->overall;
    const char *narrowed = scope_of(page->report).words;
    uint64_t all_ns = scope_of_result(page->report, overall).ns * job->rank_count;

    fputc('\n', page->out);
    if (narrowed)
        fprintf(page->out, "only calls %s\n", PRINTABLE(narrowed));
    if (overall->series.threshold_ns)
        fprintf(page->out, "only calls longer than %s\n",
                format_duration(overall->series.threshold_ns).text);
    if (!overall->outlier_count) {
        fprintf(page->out, "none of %s calls was late by %s or more\n",
                format_count(overall->latency.count).text, format_duration(job->floor_ns).text);
        return;
    }
    text_print(page, STYLE_BOLD,
               "%s of %s calls were late by %s or more, and cost %s (%s of the job)",
               format_count(overall->outlier_count).text, format_count(overall->latency.count).text,
               format_duration(job->floor_ns).text, format_cost(overall->excess_ns).text,
               format_share(overall->excess_ns, MAX(all_ns, overall->excess_ns)).text);
    fputc('\n', page->out);
    write_causes(page, overall);
}

static void write_calls(const struct text_page *page)
{
    const struct report *report = page->report;
    size_t count = 0;

    vector_for_each (result, &report->results)
        count += result->outlier_count || page->options->all_causes;
    size_t shown = shown_of(page, count, SCREEN_CALLS);

    if (!count)
        return;
    fputc('\n', page->out);
    text_print(page, STYLE_DIM, "            cost    late        of       p50       max  call");
    fputc('\n', page->out);
    for (size_t i = 0; i < shown; i++) {
        const struct result *result = &report->results.items[i];

        fprintf(page->out, "  %14s %7s %9s %9s %9s  %s\n", format_cost(result->excess_ns).text,
                format_count(result->outlier_count).text, format_count(result->latency.count).text,
                format_duration(result->latency.p50).text,
                format_duration(result->latency.max).text, PRINTABLE(result->series.name));
    }
    write_more(page, shown, count);
}

static void write_imbalances(const struct text_page *page, const struct job *job)
{
    size_t shown = shown_of(page, job->imbalances.count, SCREEN_LINES);

    if (!shown)
        return;
    fputc('\n', page->out);
    text_print(page, STYLE_BOLD, "steady imbalance, apart from the late calls");
    fputc('\n', page->out);
    for (size_t i = 0; i < shown; i++) {
        const struct job_imbalance *imbalance = &job->imbalances.items[i];

        fprintf(page->out,
                "  %14s  rank %u on %s usually comes last to %s; a rank waits %s on average\n",
                format_cost(imbalance->cost_ns).text, imbalance->rank,
                text_place(page->report, imbalance->participant).text, PRINTABLE(imbalance->call),
                format_duration(imbalance->wait_ns).text);
    }
    write_more(page, shown, job->imbalances.count);
}

void text_write_job(const struct text_page *page)
{
    const struct job *job = page->report->job;

    if (!job->is_finished)
        write_hang(page, job);
    write_tally(page, job);
    write_calls(page);
    write_imbalances(page, job);
}
