#include <errno.h>
#include <math.h>

#include "base/text.h"
#include "explain/compare/compare.h"

struct row_key {
    const char *label;
    const char *kind;
    const char *side;
};

static struct row_key key_of(const struct compared_row *row, struct names *names)
{
    return (struct row_key){names_intern(names, row->label), names_intern(names, row->kind),
                            row->side};
}

static void widen(struct estimate *estimate, const struct estimate *repeated)
{
    estimate->low = fmin(estimate->low, repeated->low);
    estimate->high = fmax(estimate->high, repeated->high);
}

static int widen_result(struct compared_result *result, enum run run,
                        const struct compared_result *repeat, struct names *names)
{
    struct map repeated = MAP_OF(struct row_key, struct estimate);
    int error = 0;

    for (size_t i = 0; i < MIN(result->figures.count, repeat->figures.count); i++)
        widen(&result->figures.items[i].runs[run], &repeat->figures.items[i].runs[RUN_AFTER]);
    vector_for_each (row, &repeat->causes) {
        struct row_key key = key_of(row, names);
        struct estimate *estimate = map_insert(&repeated, &key);

        if (estimate)
            *estimate = row->runs[RUN_AFTER];
        else
            error = -ENOMEM;
    }
    vector_for_each (row, &result->causes) {
        struct row_key key = key_of(row, names);
        const struct estimate *estimate = map_find(&repeated, &key);

        widen(&row->runs[run], estimate ? estimate : &(struct estimate){0});
    }
    map_free(&repeated);
    return error;
}

int compare_widen(struct comparison *comparison, enum run run, const struct comparison *repeat)
{
    bool single = comparison->results.count == 1 && repeat->results.count == 1;

    vector_for_each (result, &comparison->results)
        vector_for_each (repeated, &repeat->results)
            if ((single || (text_equal(result->name, repeated->name) &&
                            result->message_bytes == repeated->message_bytes)) &&
                widen_result(result, run, repeated, comparison->names))
                return -ENOMEM;
    comparison->repeats++;
    return 0;
}
