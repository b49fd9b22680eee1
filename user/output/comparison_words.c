#include "output/comparison_words.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"

/* Lost time that moved by more than this is not called noise, even if few events moved it. */
#define LARGE_FACTOR 3
#define LARGE_CAUSE_NS_PER_SECOND 2e6

struct formatted comparison_value(double value, enum compared_unit unit)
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

struct formatted comparison_change(const struct compared_row *row)
{
    double before = row->runs[RUN_BEFORE].value;
    double after = row->runs[RUN_AFTER].value;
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

static bool is_large(const struct compared_row *row)
{
    double before = row->runs[RUN_BEFORE].value;
    double after = row->runs[RUN_AFTER].value;
    bool matters = row->kind ? row->unit == UNIT_NS_PER_SECOND &&
                                   fmax(before, after) > LARGE_CAUSE_NS_PER_SECOND
                             : text_equal(row->name, FIGURE_LOST);

    return matters && fmax(before, after) > LARGE_FACTOR * fmin(before, after);
}

/* A share falls because another rises, so it is neither better nor worse. */
const char *comparison_verdict(const struct compared_row *row)
{
    static const char *const amounts[] = {"noise", "better", "worse"};
    static const char *const shares[] = {"noise", "lower", "higher"};

    if (change_of(row) == CHANGE_NOISE && is_large(row))
        return "unsure";
    return (row->unit == UNIT_PERCENT ? shares : amounts)[change_of(row)];
}

/* What the headline is made of. */
struct findings {
    size_t figures[CHANGE_HIGHER + 1];
    size_t changed_causes;
    const struct compared_result *result; /* the one that changed most */
    const struct compared_row *cause;     /* its largest change beyond noise */
    const struct compared_row *lost;
};

static double size_of_change(const struct compared_row *row)
{
    return row ? fabs(row->runs[RUN_AFTER].value - row->runs[RUN_BEFORE].value) : -1;
}

static const struct compared_row *lost_of(const struct compared_result *result)
{
    vector_for_each (row, &result->figures)
        if (text_equal(row->name, FIGURE_LOST))
            return row;
    return NULL;
}

static struct findings findings_of(const struct comparison *comparison)
{
    struct findings found = {0};

    vector_for_each (result, &comparison->results) {
        const struct compared_row *lost = lost_of(result);

        vector_for_each (row, &result->figures)
            found.figures[change_of(row)]++;
        vector_for_each (row, &result->causes) {
            if (change_of(row) == CHANGE_NOISE)
                continue;
            found.changed_causes++;
            if (size_of_change(row) > size_of_change(found.cause)) {
                found.cause = row;
                found.lost = lost;
                found.result = result;
            }
        }
        if (!found.cause && lost && (is_large(lost) || change_of(lost) != CHANGE_NOISE) &&
            size_of_change(lost) > size_of_change(found.lost)) {
            found.lost = lost;
            found.result = result;
        }
    }
    return found;
}

static void write_cause(FILE *out, const struct compared_row *row)
{
    bool in_both = row->runs[RUN_BEFORE].value > 0 && row->runs[RUN_AFTER].value > 0;

    fprintf(out, "%s%s%s %s%s", row->kind ?: "", row->kind && row->label[0] ? " " : "", row->label,
            in_both ? "" : "is ", comparison_change(row).text);
}

static void write_findings(FILE *out, const struct findings *found)
{
    size_t better = found->figures[CHANGE_LOWER];
    size_t worse = found->figures[CHANGE_HIGHER];
    const char *separator = "";

    if (found->cause) {
        write_cause(out, found->cause);
        if (found->changed_causes > 1)
            fprintf(out, ", and %zu more changed", found->changed_causes - 1);
        separator = "; ";
    }
    if (found->lost) {
        fprintf(out, "%slost time %s", separator, comparison_change(found->lost).text);
        separator = "; ";
    }
    if (found->lost && !found->cause && change_of(found->lost) == CHANGE_NOISE) {
        if (found->result->causes.count) {
            fputs(" (", out);
            write_cause(out, found->result->causes.items);
            fputc(')', out);
        }
        fputs(", but too few events show it: record for longer", out);
    }
    if (better || worse)
        fprintf(out, "%s%zu figure%s better, %zu worse", separator, better, text_plural(better),
                worse);
    else if (!found->cause && !found->lost)
        fputs("no change beyond noise", out);
}

struct headline comparison_headline(const struct comparison *comparison)
{
    struct findings found = findings_of(comparison);
    struct headline headline = {0};
    FILE *out = fmemopen(headline.text, sizeof(headline.text) - 1, "w");

    if (!out)
        return headline;
    if (found.result && comparison->results.count > 1)
        fprintf(out,
                "%.200s: ", found.result->name ?: format_bytes(found.result->message_bytes).text);
    write_findings(out, &found);
    fclose(out);
    return headline;
}
