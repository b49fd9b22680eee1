#include "base/format.h"
#include "base/text.h"
#include "output/comparison_report.h"
#include "output/comparison_words.h"

/* Beyond these, only a cause that changed for real gets a line. */
#define CAUSES_ALWAYS 6
#define CAUSES_AT_MOST 15

#define GREEN "\033[32m"
#define RED "\033[31m"
#define PLAIN "\033[0m"

static void write_row(FILE *out, const struct compared_row *row, bool colour)
{
    double before = row->runs[RUN_BEFORE].value;
    double after = row->runs[RUN_AFTER].value;
    enum change change = change_of(row);
    const char *tint = change == CHANGE_LOWER ? GREEN : RED;
    bool tinted = colour && change != CHANGE_NOISE && row->unit != UNIT_PERCENT;

    fprintf(out, "  %11s  %11s  %7s  %s%-7s%s  ", comparison_value(before, row->unit).text,
            comparison_value(after, row->unit).text, comparison_change(row).text,
            tinted ? tint : "", comparison_verdict(row), tinted ? PLAIN : "");
    if (row->side)
        fprintf(out, "%-7s", row->side);
    if (row->kind)
        fprintf(out, "%-*s", row->label[0] ? 10 : 0, row->kind);
    fprintf(out, "%s\n", PRINTABLE(row->label));
}

static void write_causes(FILE *out, const struct compared_result *result,
                         const struct text_options *options)
{
    size_t shown = 0;
    size_t hidden_changes = 0;

    if (result->causes.count)
        fprintf(out, "%s, the largest change first\n", result->causes_title);
    vector_for_each (row, &result->causes) {
        bool changed = change_of(row) != CHANGE_NOISE;

        if (options->all_causes || shown < (changed ? CAUSES_AT_MOST : CAUSES_ALWAYS)) {
            write_row(out, row, options->colour);
            shown++;
        } else {
            hidden_changes += changed;
        }
    }
    if (shown < result->causes.count)
        fprintf(out, "  and %zu more, %zu of them beyond noise; --all-causes lists them\n",
                result->causes.count - shown, hidden_changes);
}

static void write_result(FILE *out, const struct compared_result *result, bool named,
                         const struct text_options *options)
{
    fputc('\n', out);
    if (result->name)
        fprintf(out, "%s\n", PRINTABLE(result->name));
    else if (named)
        fprintf(out, "%s\n", format_bytes(result->message_bytes).text);
    fprintf(out, "  %11s  %11s  %7s  verdict\n", "before", "after", "change");
    if (result->counted)
        fprintf(out, "  %11s  %11s  %7s  %7s  %s\n", format_count(result->counts[RUN_BEFORE]).text,
                format_count(result->counts[RUN_AFTER]).text, "", "", result->counted);
    vector_for_each (row, &result->figures)
        write_row(out, row, options->colour);
    write_causes(out, result, options);
}

void comparison_text_write(FILE *out, const struct comparison *comparison,
                           const struct text_options *options)
{
    char headline[2048];

    fprintf(out, "%s -> %s: %s\n", PRINTABLE(comparison->files[RUN_BEFORE]),
            PRINTABLE(comparison->files[RUN_AFTER]),
            text_printable(comparison_headline(comparison).text, headline, sizeof(headline)));
    vector_for_each (result, &comparison->results)
        write_result(out, result, comparison->results.count > 1, options);
    if (comparison->changes.count)
        fputs("\nwhat differs in the set-up\n", out);
    vector_for_each (change, &comparison->changes)
        fprintf(out, "  %-7s%s: %s -> %s\n", side_name(change->participant), PRINTABLE(change->key),
                PRINTABLE(change->values[RUN_BEFORE]), PRINTABLE(change->values[RUN_AFTER]));
    if (comparison->repeats)
        fprintf(out, "\nnoise includes the spread of %s further run%s\n",
                format_count(comparison->repeats).text, text_plural(comparison->repeats));
    else
        fputs("\nnoise is judged within each run; --also-before and --also-after add repeats\n",
              out);
    vector_for_each (note, &comparison->notes)
        fprintf(out, "note: %s\n", PRINTABLE(*note));
}
