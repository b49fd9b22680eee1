#include <math.h>

#include "base/format.h"
#include "base/text.h"
#include "output/comparison_report.h"

/* Beyond these, only a cause that changed for real gets a line. */
#define CAUSES_ALWAYS 6
#define CAUSES_AT_MOST 15

#define GREEN "\033[32m"
#define RED "\033[31m"
#define PLAIN "\033[0m"

static struct formatted format_value(double value, enum compared_unit unit)
{
    uint64_t whole = (uint64_t)llround(fmin(value, 9e18));
    struct formatted out = {"-"};

    if (value <= 0)
        return out;
    if (unit == UNIT_NS || unit == UNIT_NS_PER_SECOND)
        return format_duration(whole);
    if (unit == UNIT_EVENTS || (unit == UNIT_EVENTS_PER_SECOND && value >= 100))
        return format_count(whole);
    snprintf(out.text, sizeof(out.text), "%.1f%s", value, unit == UNIT_PERCENT ? "%" : "");
    return out;
}

static struct formatted format_change(double before, double after)
{
    struct formatted out;

    if (before == after)
        return (struct formatted){"same"};
    if (before <= 0 || after <= 0)
        return before <= 0 ? (struct formatted){"new"} : (struct formatted){"gone"};
    double ratio = after / before;
    if (ratio >= 3)
        snprintf(out.text, sizeof(out.text), "x %.*f", ratio < 10 ? 1 : 0, ratio);
    else if (ratio < 0.005)
        snprintf(out.text, sizeof(out.text), "-99%%");
    else
        snprintf(out.text, sizeof(out.text), "%+.*f%%", fabs(ratio - 1) < 0.1 ? 1 : 0,
                 100 * (ratio - 1));
    return out;
}

/* A share falls because another rises, so it is neither better nor worse. */
static const char *verdict_of(const struct compared_row *row)
{
    static const char *const amounts[] = {"noise", "better", "worse"};
    static const char *const shares[] = {"noise", "lower", "higher"};

    return (row->unit == UNIT_PERCENT ? shares : amounts)[change_of(row)];
}

static void write_row(FILE *out, const struct compared_row *row, bool colour)
{
    double before = row->runs[RUN_BEFORE].value;
    double after = row->runs[RUN_AFTER].value;
    enum change change = change_of(row);
    const char *tint = change == CHANGE_LOWER ? GREEN : RED;
    bool tinted = colour && change != CHANGE_NOISE && row->unit != UNIT_PERCENT;

    fprintf(out, "  %11s  %11s  %7s  %s%-7s%s  ", format_value(before, row->unit).text,
            format_value(after, row->unit).text, format_change(before, after).text,
            tinted ? tint : "", verdict_of(row), tinted ? PLAIN : "");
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

static void write_summary(FILE *out, const struct comparison *comparison)
{
    size_t changes[CHANGE_HIGHER + 1] = {0};

    vector_for_each (result, &comparison->results)
        vector_for_each (row, &result->figures)
            changes[change_of(row)]++;
    fprintf(out, "%s -> %s: ", PRINTABLE(comparison->files[RUN_BEFORE]),
            PRINTABLE(comparison->files[RUN_AFTER]));
    if (changes[CHANGE_LOWER] || changes[CHANGE_HIGHER])
        fprintf(out, "%zu figure%s better, %zu worse, %zu within noise\n", changes[CHANGE_LOWER],
                changes[CHANGE_LOWER] == 1 ? "" : "s", changes[CHANGE_HIGHER],
                changes[CHANGE_NOISE]);
    else
        fputs("every overall figure is within noise\n", out);
}

void comparison_text_write(FILE *out, const struct comparison *comparison,
                           const struct text_options *options)
{
    write_summary(out, comparison);
    vector_for_each (result, &comparison->results)
        write_result(out, result, comparison->results.count > 1, options);
    if (comparison->changes.count)
        fputs("\nwhat differs in the set-up\n", out);
    vector_for_each (change, &comparison->changes)
        fprintf(out, "  %-7s%s: %s -> %s\n", side_name(change->participant), PRINTABLE(change->key),
                PRINTABLE(change->values[RUN_BEFORE]), PRINTABLE(change->values[RUN_AFTER]));
    if (comparison->repeats)
        fprintf(out, "\nnoise includes the spread of %s further run%s\n",
                format_count(comparison->repeats).text, comparison->repeats == 1 ? "" : "s");
    else
        fputs("\nnoise is judged within each run; --also-before and --also-after add repeats\n",
              out);
    vector_for_each (note, &comparison->notes)
        fprintf(out, "note: %s\n", PRINTABLE(*note));
}
