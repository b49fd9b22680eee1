#include "model/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Causes explain a figure if they make this part of its change, and it moved by this factor. */
#define EXPLAINED_PART 0.75
#define LOST_FACTOR 1.25
#define MAX_FACTOR 2

static double difference(const struct compared_row *row)
{
    return row->runs[RUN_AFTER].value - row->runs[RUN_BEFORE].value;
}

enum change change_of(const struct compared_row *row)
{
    if (row->explained)
        return difference(row) < 0 ? CHANGE_LOWER : CHANGE_HIGHER;
    if (row->runs[RUN_AFTER].high < row->runs[RUN_BEFORE].low)
        return CHANGE_LOWER;
    return row->runs[RUN_AFTER].low > row->runs[RUN_BEFORE].high ? CHANGE_HIGHER : CHANGE_NOISE;
}

static bool is_explained(const struct compared_result *result, const struct compared_row *figure)
{
    enum run higher = difference(figure) < 0 ? RUN_BEFORE : RUN_AFTER;
    double high = figure->runs[higher].value;
    double low = figure->runs[!higher].value;
    double by_causes = 0;
    bool made_worst = false;

    vector_for_each (cause, &result->causes) {
        if (change_of(cause) == CHANGE_NOISE)
            continue;
        by_causes += cause->runs[higher].value - cause->runs[!higher].value;
        made_worst |= cause->made_worst[higher] && cause->runs[!higher].value == 0;
    }
    if (text_equal(figure->name, FIGURE_MAX))
        return made_worst && high > MAX_FACTOR * low;
    return text_equal(figure->name, FIGURE_LOST) && high > LOST_FACTOR * low &&
           by_causes >= EXPLAINED_PART * (high - low);
}

void comparison_explain(struct comparison *comparison)
{
    vector_for_each (result, &comparison->results)
        vector_for_each (figure, &result->figures)
            figure->explained = is_explained(result, figure);
}

static int by_change(const void *first, const void *second)
{
    const struct compared_row *a = first;
    const struct compared_row *b = second;
    const int orders[] = {
        COMPARE(fabs(difference(b)), fabs(difference(a))),
        COMPARE(b->runs[RUN_AFTER].value, a->runs[RUN_AFTER].value),
        text_compare(a->kind, b->kind),
        text_compare(a->label, b->label),
    };

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return text_compare(a->side, b->side);
}

int comparison_add(struct comparison *comparison, struct compared_result *result)
{
    vector_sort(&result->causes, by_change);
    int error = vector_push(&comparison->results, *result);
    if (error)
        compared_result_free(result);
    return error;
}

int comparison_note(struct comparison *comparison, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return vector_push(&comparison->notes, names_intern(comparison->names, text));
}

void compared_result_free(struct compared_result *result)
{
    vector_free(&result->figures);
    vector_free(&result->causes);
}

void comparison_free(struct comparison *comparison)
{
    vector_for_each (result, &comparison->results)
        compared_result_free(result);
    vector_free(&comparison->results);
    vector_free(&comparison->changes);
    vector_free(&comparison->notes);
}
