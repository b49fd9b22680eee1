#include "measure/source_set.h"

#include <errno.h>

#include "base/log.h"

#define for_each_source(source, set)                                                               \
    for (const struct open_source *(source) = (set)->list; (source) < (set)->list + (set)->count;  \
         (source)++)

static int admit(void *context, const struct event *event)
{
    const struct source_set *set = context;
    struct event admitted = *event;

    for_each_source (source, set) {
        int verdict = source->ops->admit ? source->ops->admit(source->state, &admitted) : 0;

        if (verdict)
            return MIN(verdict, 0);
    }
    return sink_send(&set->context.feed->sink, &admitted);
}

int source_set_open(struct source_set *set, const struct source_ops *const *table,
                    const struct source_context *context, const struct series_table_options *series)
{
    struct series_table_options options = *series;
    int error = 0;

    *set = (struct source_set){.context = *context, .admitting = *context->feed};
    options.feed = *context->feed;
    for (; *table && !error && set->count < MAX_SOURCES; table++) {
        struct open_source *source = &set->list[set->count];

        if (!(*table)->is_wanted(context->requests))
            continue;
        source->ops = *table;
        if (!(source->ops->flags & SOURCE_OWN_SERIES) && !set->context.table &&
            !(set->context.table = series_table_new(&options)))
            return log_failure(-ENOMEM, "out of memory");
        if (source->ops->admit)
            set->admitting.sink = (struct sink){admit, set};
        error = source->ops->open(&set->context, &source->state);
        set->count += !error;
    }
    return error;
}

void source_set_close(struct source_set *set)
{
    for_each_source (source, set)
        source->ops->close(source->state);
    series_table_free(set->context.table);
    *set = (struct source_set){0};
}

bool source_set_all_have(const struct source_set *set, unsigned flag)
{
    for_each_source (source, set)
        if (!(source->ops->flags & flag))
            return false;
    return true;
}

static bool is_looking(const struct open_source *source)
{
    return source->ops->awaited && source->ops->awaited(source->state);
}

const char *source_set_names(const struct source_set *set)
{
    bool has_guessed = set->context.requests->event_loop.is_guess && !source_set_awaited(set);
    const char *names = "";

    for_each_source (source, set)
        if (!has_guessed || !is_looking(source))
            names = names_format(set->context.feed->names, "%s%s%s", names, *names ? ", " : "",
                                 source->ops->name);
    return names;
}

void source_set_variables(const struct source_set *set, char *variables[CHILD_VARIABLES])
{
    for_each_source (source, set)
        if (source->ops->variables)
            source->ops->variables(source->state, variables);
}

int source_set_add_process(const struct source_set *set, pid_t pid)
{
    int error = 0;

    for_each_source (source, set)
        if (!error && source->ops->add_process)
            error = source->ops->add_process(source->state, pid);
    return error;
}

int source_set_start(const struct source_set *set)
{
    int error = 0;

    for_each_source (source, set)
        if (!error && source->ops->start)
            error = source->ops->start(source->state);
    return error;
}

static int withdraw_guess(struct source_set *set)
{
    bool has_better = false;
    int error = 0;

    for_each_source (source, set)
        has_better |= !source->ops->withdraw && !is_looking(source);
    if (!has_better || set->has_withdrawn || !set->context.requests->event_loop.is_guess)
        return 0;
    set->has_withdrawn = true;
    for_each_source (source, set)
        if (!error && source->ops->withdraw)
            error = source->ops->withdraw(source->state);
    return error;
}

int source_set_read(struct source_set *set, bool is_last, struct tid_list *open_tids)
{
    int error = 0;

    for_each_source (source, set)
        error = error ?: source->ops->read(source->state, is_last);
    error = error ?: withdraw_guess(set);
    return error || !set->context.table
               ? error
               : series_table_flush(set->context.table, is_last, open_tids);
}

int source_set_take_call(void *context, const struct wait_call *call)
{
    const struct source_set *set = context;
    int error = 0;

    for_each_source (source, set)
        if (!error && source->ops->take_call)
            error = source->ops->take_call(source->state, call);
    return error;
}

int source_set_conclude(const struct source_set *set, bool is_last, struct tid_list *open_tids)
{
    bool may_have_offered = false;
    int error = 0;

    for_each_source (source, set) {
        if (!error && source->ops->conclude)
            error = source->ops->conclude(source->state, is_last);
        may_have_offered |= source->ops->conclude != NULL;
    }
    return error || !set->context.table || !may_have_offered
               ? error
               : series_table_flush(set->context.table, is_last, open_tids);
}

int source_set_sync(const struct source_set *set)
{
    return set->context.table ? series_table_sync(set->context.table) : 0;
}

unsigned source_set_fill_percent(const struct source_set *set)
{
    unsigned fullest = 0;

    for_each_source (source, set) {
        unsigned fill = source->ops->fill_percent ? source->ops->fill_percent(source->state) : 0;

        fullest = MAX(fullest, fill);
    }
    return fullest;
}

const char *source_set_awaited(const struct source_set *set)
{
    const char *first = NULL;

    for_each_source (source, set) {
        const char *awaited = source->ops->awaited ? source->ops->awaited(source->state) : NULL;

        if (!awaited)
            return NULL;
        first = first ?: awaited;
    }
    return first;
}

int source_set_check_silence(const struct source_set *set, const char *target)
{
    if (!set->context.table || series_table_count(set->context.table))
        return 0;
    for_each_source (source, set)
        if (source->ops->explain_silence)
            source->ops->explain_silence(source->state, target);
    return -ENODATA;
}
