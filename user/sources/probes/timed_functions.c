#include "sources/probes/timed_functions.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
#include "host/syscall_names.h"
#include "sources/probes/call_cost.h"
#include "sources/probes/function_target.h"
#include "whylat/mark_layout.h"

#define OPEN_CHECK_PERIOD_NS (100 * NS_PER_MS)
#define KERNEL_ENOTSUPP 524

struct function {
    struct function_target target;
    struct timed_name *timed;
    int64_t calls;
    uint64_t next_reference_ns;
};

struct timed_functions {
    struct series_table *table;
    struct call_probes *probes;
    struct call_costs costs;
    uint64_t next_open_check_ns;
    uint64_t oldest_open_ns;
    size_t count;
    struct function list[];
};

static int explain_attach(int error, const char *what)
{
    const char *advice = "";

    if (error == -EACCES || error == -EPERM)
        advice = "; many kernels want CAP_SYS_ADMIN for uprobes: use sudo, or marks";
    else if (error == -ENOENT)
        advice = "; the kernel needs CONFIG_UPROBE_EVENTS, and /sys mounted";
    else if (error == -KERNEL_ENOTSUPP || error == -ENOTSUP)
        return log_failure(
            error, "cannot probe %s: the kernel refuses its first instruction; name a caller",
            what);
    return log_failure(error, "cannot probe %s: %s%s", what, strerror(-error), advice);
}

static int find_function(struct timed_functions *functions, const char *request, bool no_throw,
                         const struct child_options *process)
{
    struct function *function = &functions->list[functions->count++];

    function->timed = series_table_find(functions->table, request, strlen(request));
    if (!function->timed)
        return log_failure(-ENOMEM, "out of memory");
    return function_target_find(request, no_throw, process, &function->target);
}

static int try_sites(const struct timed_functions *functions, const struct function_target *target)
{
    vector_for_each (site, &target->sites.list) {
        int error = call_probes_try(functions->probes, target->path, site->file_offset);

        if (error)
            return explain_attach(error, site->name);
    }
    return 0;
}

int timed_functions_open(const struct function_requests *requests,
                         const struct child_options *process, struct series_table *table,
                         struct timed_functions **functions)
{
    struct timed_functions *made =
        calloc(1, sizeof(*made) + requests->count * sizeof(made->list[0]));
    int error = 0;

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->table = table;
    for (size_t i = 0; i < requests->count && !error; i++)
        error = find_function(made, requests->list[i], requests->no_throw, process);
    error = error ?: call_probes_open(&made->probes);
    for (size_t i = 0; process->argv && i < made->count && !error; i++)
        error = try_sites(made, &made->list[i].target);
    if (!error) {
        error = call_costs_measure(made->probes, &made->costs);
        error = error ? explain_attach(error, "functions") : 0;
    }
    if (error) {
        timed_functions_close(made);
        return error;
    }
    *functions = made;
    return 0;
}

void timed_functions_close(struct timed_functions *functions)
{
    if (!functions)
        return;
    call_probes_close(functions->probes);
    for (size_t i = 0; i < functions->count; i++)
        vector_free(&functions->list[i].target.sites.list);
    free(functions);
}

static const struct feed *feed_of(const struct timed_functions *functions)
{
    return &series_table_options(functions->table)->feed;
}

static int send_costs(const struct timed_functions *functions)
{
    const struct feed *feed = feed_of(functions);
    const struct call_costs *costs = &functions->costs;
    bool is_ordered = costs->emulated.added_ns <= costs->stepped.added_ns;
    struct call_cost low = is_ordered ? costs->emulated : costs->stepped;
    struct call_cost high = is_ordered ? costs->stepped : costs->emulated;
    int error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROBE_COST_LOW, "%" PRIu64, low.added_ns);

    error =
        error
            ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROBE_COST_HIGH, "%" PRIu64, high.added_ns);
    if (error)
        return error;
    return feed_note(feed, PARTICIPANT_LOCAL,
                     "the probes add %s to %s to a call, by its first instruction; "
                     "%s to %s of that is in the times above",
                     format_duration(low.added_ns).text, format_duration(high.added_ns).text,
                     format_duration(low.inside_ns).text, format_duration(high.inside_ns).text);
}

int timed_functions_attach(struct timed_functions *functions, pid_t pid)
{
    for (uint32_t i = 0; i < functions->count; i++) {
        const struct function_target *target = &functions->list[i].target;

        vector_for_each (site, &target->sites.list) {
            int error =
                call_probes_attach(functions->probes, pid, target->path, site->file_offset, i);

            if (error)
                return explain_attach(error, site->name);
        }
    }
    return send_costs(functions);
}

static int own_up(void *onward, const struct event *event)
{
    const struct span *span = &event->span;

    if (event->type != EVENT_SPAN || span->kind != KIND_SYSCALL ||
        !(text_equal(span->name, NAME_URETPROBE) || text_equal(span->name, NAME_UPROBE)))
        return sink_send(onward, event);
    struct event own = *event;
    own.span.flags |= SPAN_SELF;
    return sink_send(onward, &own);
}

struct feed timed_functions_span_feed(const struct feed *onward)
{
    return (struct feed){{own_up, (void *)&onward->sink}, onward->names};
}

static int take_call(void *context, const struct timed_call *call)
{
    struct timed_functions *functions = context;
    struct function *function = &functions->list[call->function];
    uint64_t ns = call->end_ns - call->start_ns;
    struct iteration iteration = {.index = function->calls++,
                                  .start_ns = call->start_ns,
                                  .end_ns = call->end_ns,
                                  .tid = call->tid,
                                  .cpu = call->cpu};

    histogram_add(timed_name_histogram(function->timed), ns);
    if (call->start_ns >= function->next_reference_ns) {
        iteration.flags = ITERATION_REFERENCE;
        if (function->calls >= WHYLAT_FIRST_SPANS)
            function->next_reference_ns = call->start_ns + WHYLAT_REFERENCE_PERIOD_NS;
    }
    if (!iteration.flags && ns <= timed_name_threshold_ns(function->timed))
        return 0;
    return timed_name_offer(function->timed, &iteration);
}

int timed_functions_read(struct timed_functions *functions)
{
    uint64_t now = clock_now_ns();

    if (now >= functions->next_open_check_ns) {
        uint64_t since_ns = SATURATING_SUB(now, SERIES_LONGEST_HOLD_NS);

        functions->oldest_open_ns = call_probes_oldest_open(functions->probes, since_ns) ?: now;
        functions->next_open_check_ns = now + OPEN_CHECK_PERIOD_NS;
    }
    series_table_note_open(functions->table, functions->oldest_open_ns);
    series_table_note_lost(functions->table, call_probes_take_lost(functions->probes));
    return call_probes_drain(functions->probes, take_call, functions);
}

int timed_functions_finish(struct timed_functions *functions)
{
    call_probes_detach(functions->probes);
    int error = timed_functions_read(functions);
    for (size_t i = 0; i < functions->count && !error; i++) {
        if (!functions->list[i].calls)
            error = feed_note(feed_of(functions), PARTICIPANT_LOCAL,
                              "no call of %s returned; " WHY_NO_CALLS,
                              functions->list[i].target.symbol);
    }
    return error;
}

unsigned timed_functions_fill_percent(const struct timed_functions *functions)
{
    return call_probes_fill_percent(functions->probes);
}
