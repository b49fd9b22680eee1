/* The end of the text report: advice, and how far the rest can be trusted. */
#include "base/format.h"
#include "base/text.h"
#include "output/text/text_page.h"

#define SCREEN_ADVICE 3

static void write_advice(const struct text_page *page)
{
    const struct report *report = page->report;
    size_t count =
        page->options->all_causes ? report->advice.count : MIN(report->advice.count, SCREEN_ADVICE);
    uint64_t lost_ns = 0;
    char long_text[2048];

    vector_for_each (result, &report->results)
        lost_ns += result->excess_ns;
    for (size_t i = 0; i < count; i++) {
        const struct advice *advice = &report->advice.items[i];

        text_print(page, STYLE_ADVICE, "try:");
        fprintf(page->out, " %s (%s of the lost time)\n",
                text_printable(advice->text, long_text, sizeof(long_text)),
                format_share(advice->ns, lost_ns).text);
        if (advice->command)
            fprintf(page->out, "       %s\n",
                    text_printable(advice->command, long_text, sizeof(long_text)));
    }
}

static void write_remark(const struct text_page *page, enum style style, unsigned participant,
                         const char *label, const char *text)
{
    char long_text[2048];

    if (!text)
        return;
    text_print(page, style, "%s", label);
    if (participant != PARTICIPANT_LOCAL)
        text_print(page, style, " (%s)", text_place(page->report, participant).text);
    fprintf(page->out, ": %s\n", text_printable(text, long_text, sizeof(long_text)));
}

static void write_remarks(const struct text_page *page)
{
    const struct report *report = page->report;

    for (unsigned participant = 0; participant < report->participants.count; participant++) {
        const char *untraced = facts_get(report_facts(report, participant), FACT_UNTRACED);
        const char *missing = facts_get(report_facts(report, participant), FACT_MISSING);
        bool local = participant == PARTICIPANT_LOCAL;

        if (local || untraced != facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_UNTRACED))
            write_remark(page, STYLE_WARNING, participant, "not traced", untraced);
        if (local || missing != facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_MISSING))
            write_remark(page, STYLE_PLAIN, participant, "this kernel cannot show", missing);
    }
    vector_for_each (note, &page->report->notes)
        write_remark(page, STYLE_PLAIN, note->participant, "note", note->text);
}

static void write_losses(const struct text_page *page)
{
    const struct report *report = page->report;
    uint64_t incomplete = 0;
    bool traced = false;

    vector_for_each (result, &report->results)
        incomplete += result->incomplete_count;
    vector_for_each (member, &report->participants)
        traced |= facts_get(&member->facts, FACT_TRACED) != NULL;
    if (losses_total(&report->losses))
        text_print(page, STYLE_WARNING, "%s", losses_describe(&report->losses).text);
    else if (traced)
        fputs(losses_describe(&report->losses).text, page->out);
    else
        fputs("kernel events unavailable", page->out);
    if (incomplete)
        text_print(page, STYLE_WARNING, "; %s incomplete %s", format_count(incomplete).text,
                   incomplete == 1 ? "outlier" : "outliers");
}

static void write_counters(const struct text_page *page, const char *title, unsigned roles)
{
    bool has_one_role = !(roles & (roles - 1));
    bool exists = false;
    bool rose = false;

    vector_for_each (counter, &page->report->counters) {
        if (!(roles & 1U << counter->role))
            continue;
        exists = true;
        if (!counter->increase)
            continue;
        fprintf(page->out, "; %s%s +%s", has_one_role || rose ? "" : "all jobs on the port: ",
                has_one_role ? title : PRINTABLE(counter->name),
                counter->role == COUNTER_STEAL_NS ? format_duration(counter->increase).text
                                                  : format_count(counter->increase).text);
        rose = true;
        if (counter->participant != PARTICIPANT_LOCAL)
            fprintf(page->out, " (%s)", text_place(page->report, counter->participant).text);
    }
    if (!rose)
        fprintf(page->out, "; %s %s", title, exists ? "unchanged" : "unavailable");
}

void text_write_foot(const struct text_page *page)
{
    bool verbs = false;
    bool sockets = false;
    bool stalls = false;

    vector_for_each (result, &page->report->results) {
        verbs |= result->series.flags & SERIES_VERBS;
        sockets |= result->series.flags & SERIES_SOCKETS;
        vector_for_each (total, &result->causes)
            stalls |= total->culprit.kind == KIND_STALL;
    }
    fputc('\n', page->out);
    write_advice(page);
    write_remarks(page);
    write_losses(page);
    if (verbs)
        write_counters(page, "NIC retry counters", ~(1U << COUNTER_STEAL_NS | 1U << COUNTER_SMI));
    vector_for_each (counter, &page->report->counters)
        if (sockets && (counter->role == COUNTER_RETRY || counter->role == COUNTER_LOST_DATAGRAM))
            fprintf(page->out, "; %s +%s (%s)", PRINTABLE(counter->name),
                    format_count(counter->increase).text,
                    text_place(page->report, counter->participant).text);
    if (stalls) {
        write_counters(page, "steal time", 1U << COUNTER_STEAL_NS);
        write_counters(page, "SMI count", 1U << COUNTER_SMI);
    }
    fputc('\n', page->out);
}
