#include "loop/engine_table.h"

/* Each row names a `const struct engine_type` in loop/engines/. Only append. */
#define ENGINES(ROW)                                                                               \
    ROW(engine_verbs)                                                                              \
    ROW(engine_shm)                                                                                \
    ROW(engine_spin)                                                                               \
    ROW(engine_tcp)                                                                                \
    ROW(engine_udp)                                                                                \
    ROW(engine_timer)

#define DECLARE(type) extern const struct engine_type type;
#define ADDRESS_OF(type) &(type),

ENGINES(DECLARE)
static const struct engine_type *const table[] = {ENGINES(ADDRESS_OF)};

const struct engine_type *engine_by_number(uint64_t number)
{
    return number < ARRAY_SIZE(table) ? table[number] : NULL;
}

uint64_t engine_number(const struct engine_type *type)
{
    uint64_t number = 0;

    while (number < ARRAY_SIZE(table) && table[number] != type)
        number++;
    return number;
}

bool engine_meets(const struct engine_type *type, const struct engine_needs *needs)
{
    return (type->flags & needs->flags) == needs->flags &&
           (type->flags & ENGINE_HAS_SIZES || needs->message_bytes <= type->message_bytes) &&
           (!needs->options || needs->options == type->options) &&
           (!needs->perftest || type->perftest_ops) &&
           !(needs->two_hosts && type->flags & (ENGINE_ONE_HOST | ENGINE_ALONE));
}

const struct engine_type *engine_choose(const struct engine_needs *needs)
{
    const struct engine_type *first = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
        const struct engine_type *type = table[i];

        if (!engine_meets(type, needs) || (first && !type->fallback_note))
            continue;
        if (!type->is_ready || type->is_ready())
            return type;
        first = first ? first : type;
    }
    return first;
}

void engine_adopt(struct run_settings *settings, const struct engine_type *type)
{
    settings->engine = type;
    if (!(type->flags & ENGINE_HAS_SIZES))
        settings->first_bytes = settings->last_bytes = MAX(type->message_bytes, 1);
}

struct engine_preference engine_preference_of(const struct engine_options *options)
{
    const struct engine_type *type = options->settings->engine;
    struct engine_preference preference = {-1, options->settings->operation};

    if (type && type->prefer)
        type->prefer(options, &preference);
    return preference;
}
