#include <inttypes.h>

#include "base/format.h"
#include "base/text.h"
#include "model/core_figures.h"
#include "output/profile_caveats.h"
#include "output/profile_formats.h"
#include "output/text/profile_tables.h"

#define UNEVEN_BLOCKS_SHOWN 3

static void write_event(FILE *out, const struct profile_event *event)
{
    char rate[PROFILE_RATE_SIZE];

    fprintf(out, "%s samples of %s", format_count(event->hits.count).text, PRINTABLE(event->name));
    if (event->min_latency)
        fprintf(out, " (loads of %s cycles or more)", format_count(event->min_latency).text);
    fprintf(out, ", %s; precision: %s", profile_rate(event, rate), PRINTABLE(event->mechanism));
    if (event->precise)
        fprintf(out, ", level %" PRIu64, event->precise);
    fprintf(out, "\n%s lost; ", format_count(event->lost).text);
    if (event->throttles)
        fprintf(out, "throttled %s times; ", format_count(event->throttles).text);
    else
        fputs("not throttled; ", out);
    if (profile_is_multiplexed(event))
        fprintf(out, "multiplexed, running %s of the time\n",
                format_share(event->running_ns, event->enabled_ns).text);
    else
        fputs("not multiplexed\n", out);
}

static void write_core(FILE *out, const struct profile *profile)
{
    static const char *const uses[SLOT_USE_COUNT] = {"retiring", "bad speculation", "front end",
                                                     "back end", "of which memory"};
    struct core_figures figures = core_figures_of(profile);
    const char *separator = "core: ";

    if (figures.gigahertz >= 0) {
        fprintf(out, "%s%.2f GHz", separator, figures.gigahertz);
        separator = ", ";
    }
    if (figures.reference_ratio >= 0) {
        fprintf(out, "%s%.2f x the reference clock", separator, figures.reference_ratio);
        separator = ", ";
    }
    if (figures.instructions_per_cycle >= 0) {
        fprintf(out, "%s%.2f instructions a cycle", separator, figures.instructions_per_cycle);
        separator = ", ";
    }
    fputs(*separator == ',' ? "\n" : "", out);
    separator = figures.shares_of_cycles ? "stalled cycles: " : "issue slots: ";
    for (int use = 0; use < SLOT_USE_COUNT; use++) {
        if (figures.shares[use] < 0)
            continue;
        fprintf(out, "%s%s %.0f%%", separator, uses[use], 100 * figures.shares[use]);
        separator = ", ";
    }
    fputs(*separator == ',' ? "\n" : "", out);
}

static void write_uneven(FILE *out, const struct profile_uneven *uneven)
{
    struct profile_address block = {
        .symbol = uneven->symbol, .object = uneven->object, .offset = uneven->offset};
    char name[1024];

    fprintf(out,
            "uneven: %s instructions at %s run equally often, but have from %s to %s samples\n"
            "  likely %s: %s\n",
            format_count(uneven->instructions).text,
            PRINTABLE(profile_describe(&block, VIEW_ADDRESS, name, sizeof(name))),
            format_count(uneven->fewest).text, format_count(uneven->most).text,
            PRINTABLE(uneven->reason), PRINTABLE(uneven->explanation));
}

static void write_doubts(const struct profile_page *page)
{
    const char *blank_line = "\n";
    struct caveats caveats;
    size_t shown = 0;

    vector_for_each (uneven, &page->profile->uneven) {
        if (uneven->event == page->event_index && shown++ < UNEVEN_BLOCKS_SHOWN) {
            fputs(blank_line, page->out);
            write_uneven(page->out, uneven);
            blank_line = "";
        }
    }
    profile_caveats(page->profile, page->event_index, &caveats);
    for (size_t i = 0; i < caveats.count; i++)
        fprintf(page->out, "%snote: %s\n", i ? "" : blank_line, PRINTABLE(caveats.sentences[i]));
}

static void write_page(const struct profile_page *page, int64_t views)
{
    fputs(page->event_index ? "\n" : "", page->out);
    write_event(page->out, page->event);
    for (int view = 0; view < VIEW_COUNT && page->event->hits.count; view++)
        if (views & 1 << view)
            profile_table_write(page, view);
    if (page->event->flags & PROFILE_MEMORY)
        profile_levels_write(page);
    profile_stacks_write(page);
    profile_listing_write(page);
    write_doubts(page);
}

void profile_text_write(FILE *out, const struct report *report,
                        const struct text_options *options UNUSED)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    struct profile profile;

    if (profile_from_report(report, &profile))
        fputs("(out of memory: parts are missing)\n", out);
    fprintf(out, "profile of %s, %s\n", PRINTABLE(facts_get(facts, FACT_PROFILE_TARGET)),
            format_duration((uint64_t)facts_get_number(facts, FACT_PROFILE_DURATION, 0)).text);
    write_core(out, &profile);
    for (size_t i = 0; i < profile.events.count; i++) {
        const struct profile_page page = {
            out, &profile, &profile.events.items[i], i,
            (size_t)facts_get_number(facts, FACT_PROFILE_ROWS, PROFILE_DEFAULT_ROWS)};

        write_page(&page, facts_get_number(facts, FACT_PROFILE_VIEWS, 1 << VIEW_ADDRESS));
    }
    vector_for_each (note, &report->notes)
        fprintf(out, "note: %s\n", PRINTABLE(note->text));
    profile_free(&profile);
}
