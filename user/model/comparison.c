#include "model/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum change change_of(const struct compared_row *row)
{
    if (row->runs[RUN_AFTER].high < row->runs[RUN_BEFORE].low)
        return CHANGE_LOWER;
    return row->runs[RUN_AFTER].low > row->runs[RUN_BEFORE].high ? CHANGE_HIGHER : CHANGE_NOISE;
}

static int by_change(const void *first, const void *second)
{
    const struct compared_row *a = first;
    const struct compared_row *b = second;
    const int orders[] = {
        COMPARE(fabs(b->runs[RUN_AFTER].value - b->runs[RUN_BEFORE].value),
                fabs(a->runs[RUN_AFTER].value - a->runs[RUN_BEFORE].value)),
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
    names_free(comparison->names);
}
