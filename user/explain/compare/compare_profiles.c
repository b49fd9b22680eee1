#include <errno.h>

#include "base/text.h"
#include "explain/compare/compare.h"
#include "explain/compare/noise.h"
#include "model/profile.h"

struct shares {
    uint64_t samples[RUN_COUNT];
    uint64_t weights[RUN_COUNT];
};

/* An event that both runs sampled. */
struct common_event {
    const struct profile *profiles;
    const struct profile_event *events[RUN_COUNT];
    struct names *names;
};

/* By function: addresses move from build to build. */
static int sum_functions(const struct common_event *common, struct map *functions)
{
    for (int run = 0; run < RUN_COUNT; run++) {
        const struct profile *profile = &common->profiles[run];

        vector_for_each (address, &profile->addresses) {
            if (address->event != (uint64_t)(common->events[run] - profile->events.items))
                continue;
            const struct culprit_key key = {.name = names_intern(common->names, address->symbol),
                                            .detail = names_intern(common->names, address->object)};
            struct shares *shares = map_insert(functions, &key);
            if (!shares)
                return -ENOMEM;
            shares->samples[run] += address->hits.count;
            shares->weights[run] += address->hits.weight;
        }
    }
    return 0;
}

static struct estimate share_of(const struct shares *shares, const struct profile_event *event,
                                enum run run)
{
    uint64_t samples = shares->samples[run];
    double percent = 100 * (double)shares->weights[run] / (double)MAX(event->hits.weight, 1U);
    struct estimate share = noise_of_count(
        samples, samples ? percent / (double)samples : 100.0 / (double)MAX(event->hits.count, 1U),
        true);

    share.high = MAX(MIN(share.high, 100), share.value);
    return share;
}

static int add_functions(const struct common_event *common, struct compared_result *compared)
{
    struct map functions = MAP_OF(struct culprit_key, struct shares);
    const struct shares *shares = NULL;
    const void *key = NULL;
    int error = sum_functions(common, &functions);

    for (size_t cursor = 0; !error && (shares = map_next(&functions, &cursor, &key));) {
        const struct culprit_key *function = key;
        const struct profile_address address = {function->name, .object = function->detail};
        char label[512];
        struct compared_row row = {
            names_intern(common->names,
                         profile_describe(&address, VIEW_FUNCTION, label, sizeof(label))),
            .name = function->name,
            .detail = function->detail,
            .unit = UNIT_PERCENT,
        };

        for (int run = 0; run < RUN_COUNT; run++)
            row.runs[run] = share_of(shares, common->events[run], run);
        error = vector_push(&compared->causes, row);
    }
    map_free(&functions);
    return error;
}

static int add_event(struct comparison *comparison, const struct common_event *common)
{
    bool is_time = common->events[RUN_AFTER]->nature == NATURE_CLOCK;
    struct compared_row total = {
        is_time ? "time sampled" : "events sampled",
        .name = "total",
        .unit = is_time ? UNIT_NS : UNIT_EVENTS,
    };
    struct compared_result compared = {
        .name = names_intern(common->names, common->events[RUN_AFTER]->name),
        .counted = "samples",
        .causes_title = "each function's share",
    };

    for (int run = 0; run < RUN_COUNT; run++) {
        uint64_t samples = compared.counts[run] = common->events[run]->hits.count;

        total.runs[run] = noise_of_count(
            samples, (double)common->events[run]->hits.weight / (double)MAX(samples, 1U), true);
    }
    if (vector_push(&compared.figures, total) || add_functions(common, &compared)) {
        compared_result_free(&compared);
        return -ENOMEM;
    }
    return comparison_add(comparison, &compared);
}

static const struct profile_event *find_event(const struct profile *profile, const char *name)
{
    vector_for_each (event, &profile->events)
        if (text_equal(event->name, name))
            return event;
    return NULL;
}

int compare_profiles(struct comparison *comparison, const struct report *const reports[RUN_COUNT])
{
    struct profile profiles[RUN_COUNT] = {0};
    int error = 0;

    for (int run = 0; run < RUN_COUNT && !error; run++)
        error = profile_from_report(reports[run], &profiles[run]);
    for (int run = 0; run < RUN_COUNT && !error; run++) {
        vector_for_each (event, &profiles[run].events) {
            const struct profile_event *other = find_event(&profiles[!run], event->name);

            if (!error && !other)
                error = comparison_note(comparison, "only %s sampled %s", comparison->files[run],
                                        PRINTABLE(event->name));
            else if (!error && run == RUN_BEFORE)
                error =
                    add_event(comparison,
                              &(struct common_event){profiles, {event, other}, comparison->names});
        }
    }
    for (int run = 0; run < RUN_COUNT; run++)
        profile_free(&profiles[run]);
    return error;
}
