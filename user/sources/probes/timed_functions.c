/* --function and --usdt: feeds the calls between their probes into the series table. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/syscall_names.h"
#include "sources/probes/function_target.h"
#include "sources/probes/probe_overhead.h"
#include "sources/probes/probe_scope.h"
#include "sources/probes/stack_check.h"
#include "sources/probes/usdt_target.h"
#include "sources/source.h"
#include "whylat/mark_layout.h"

#define WHY_NO_CALLS                                                                               \
    "callers may have inlined it, and a new child gets the probes in a shared library late"

struct function {
    struct timed_name *timed;
    uint64_t calls;
    uint64_t next_reference_ns;
    bool was_called;
};

struct timed_functions {
    const struct function_requests *requests;
    struct series_table *table;
    struct probe_sites sites;
    struct uprobes *probes;
    struct link_closer *closer;
    struct probe_scope *scope;
    struct call_pairing *pairing;
    struct probe_overhead overhead;
    const struct source_context *context;
    bool awaits_exec; /* until then, the command is still a copy of whylat */
    bool has_untimed;
    struct loss untimed; /* in this round */
    struct function list[MAX_FUNCTIONS];
};

static const struct feed *feed_of(const struct timed_functions *functions)
{
    return &series_table_options(functions->table)->feed;
}

static int send_loss(const struct timed_functions *functions, struct loss loss)
{
    return loss.count ? feed_loss(feed_of(functions), PARTICIPANT_LOCAL, loss) : 0;
}

static void watch_thread(const struct timed_functions *functions, const struct timed_call *call)
{
    struct deadline deadline = {.tid = call->tid};

    deadline.since_ns = uprobes_open_call(functions->probes, call->tid, &deadline.clock_offset_ns);
    series_table_watch(functions->table, functions->list[call->function].timed, deadline);
}

static int take_call(void *context, const struct timed_call *call)
{
    struct timed_functions *functions = context;
    struct function *function = &functions->list[call->function];
    uint64_t ns = call->end_ns - call->start_ns;
    struct iteration iteration = {.index = call->index,
                                  .start_ns = call->start_ns,
                                  .end_ns = call->end_ns,
                                  .tid = call->tid,
                                  .cpu = call->cpu};

    if (call->state == CALL_LOST) {
        functions->untimed.count++;
        functions->has_untimed = function->was_called = true;
        return 0;
    }
    function->was_called = true;
    watch_thread(functions, call);
    if (call->state == CALL_OPEN) {
        iteration.label = ns > timed_name_threshold_ns(function->timed)
                              ? names_intern(feed_of(functions)->names, call->label)
                              : NULL;
        return timed_name_note_open(function->timed, &iteration);
    }
    function->calls++;
    histogram_add(timed_name_histogram(function->timed), ns);
    if (call->state == CALL_ABANDONED) {
        iteration.flags = ITERATION_ABANDONED;
    } else if (call->start_ns >= function->next_reference_ns) {
        iteration.flags = ITERATION_REFERENCE;
        if (function->calls >= WHYLAT_FIRST_SPANS)
            function->next_reference_ns = call->start_ns + WHYLAT_REFERENCE_PERIOD_NS;
    }
    bool is_slow = ns > timed_name_threshold_ns(function->timed);
    if (!iteration.flags && !is_slow)
        return 0;
    if (is_slow) /* the labels of references would fill the table of names */
        iteration.label = names_intern(feed_of(functions)->names, call->label);
    return timed_name_offer(function->timed, &iteration);
}

static uint64_t watch_return(void *context, uint32_t pid, uint64_t address)
{
    return probe_scope_watch_return(((struct timed_functions *)context)->scope, (pid_t)pid,
                                    address);
}

static uint16_t losses_of(void *context, uint64_t id)
{
    return uprobes_losses_of(((struct timed_functions *)context)->probes, id);
}

static int on_process(void *context, pid_t pid)
{
    const struct timed_functions *functions = context;

    functions->context->trace_process(functions->context->owner, pid);
    return 0;
}

static int on_gap(void *context, pid_t pid)
{
    struct timed_functions *functions = context;

    return call_pairing_forget(functions->pairing, (uint32_t)pid)
               ?: send_loss(functions, (struct loss){.count = 1, .reason = LOSS_PROBED_LATE});
}

static int find_sites(struct timed_functions *functions, const struct child_options *process)
{
    const struct function_requests *requests = functions->requests;
    int error = 0;

    for (uint32_t i = 0; i < requests->count && !error; i++) {
        const struct probe_request *request = &requests->list[i];

        functions->list[i].timed =
            series_table_find(functions->table, request->text, strlen(request->text));
        if (!functions->list[i].timed)
            return log_failure(-ENOMEM, "out of memory");
        error = request->is_usdt ? usdt_target_add(&functions->sites, process, requests, i)
                                 : function_target_add(&functions->sites, process, requests, i);
    }
    return error;
}

static int open_probes(struct timed_functions *functions)
{
    int error = uprobes_open(&functions->probes);

    if (error)
        return error;
    functions->closer = link_closer_new();
    functions->scope = probe_scope_new(functions->probes, &functions->sites, functions->closer,
                                       &(struct scope_hooks){functions, on_process, on_gap});
    functions->pairing = call_pairing_new(&(struct pairing_hooks){
        functions, take_call, watch_return, stack_check_is_gone, losses_of});
    if (!functions->closer || !functions->scope || !functions->pairing)
        return log_failure(-ENOMEM, "out of memory");
    error = hit_costs_measure(functions->probes, functions->closer, &functions->overhead.costs);
    return error ? probe_explain_attach(error, "functions") : 0;
}

static void close_source(void *source)
{
    struct timed_functions *functions = source;

    call_pairing_free(functions->pairing);
    probe_scope_free(functions->scope);
    uprobes_close(functions->probes);
    link_closer_free(functions->closer);
    probe_sites_free(&functions->sites);
    probe_overhead_free(&functions->overhead);
    free(functions);
}

/* Finds the functions, loads the probes and measures their cost. */
static int open_source(const struct source_context *context, void **source)
{
    struct timed_functions *made = calloc(1, sizeof(*made));

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->context = context;
    made->requests = &context->requests->functions;
    made->table = context->table;
    made->awaits_exec = context->process->argv != NULL;
    made->untimed.reason = LOSS_UNTIMED;
    probe_overhead_init(&made->overhead);
    int error = find_sites(made, context->process) ?: open_probes(made);
    if (error)
        close_source(made);
    else
        *source = made;
    return error;
}

static int add_process(void *source, pid_t pid)
{
    return probe_scope_add(((struct timed_functions *)source)->scope, pid);
}

static int start(void *source)
{
    struct timed_functions *functions = source;

    return probe_scope_attach(functions->scope)
               ?: probe_overhead_send_costs(&functions->overhead, feed_of(functions));
}

/* On some kernels a probe is a syscall. */
static int admit(UNUSED void *source, struct event *event)
{
    struct span *span = &event->span;

    if (event->type == EVENT_SPAN && span->kind == KIND_SYSCALL &&
        (text_equal(span->name, NAME_URETPROBE) || text_equal(span->name, NAME_UPROBE)))
        span->flags |= SPAN_SELF;
    return 0;
}

static const char *label_text(const struct probe_site *site, const char *bytes, char text[32])
{
    int unused_bits = 64 - 8 * abs(site->label_size);
    uint64_t number = 0;

    if (!bytes || site->plan.label_type == LABEL_TEXT)
        return bytes;
    memcpy(&number, bytes, sizeof(number));
    number <<= unused_bits;
    if (site->plan.label_type == LABEL_HEX)
        snprintf(text, 32, "0x%" PRIx64, number >> unused_bits);
    else if (site->label_size < 0)
        snprintf(text, 32, "%" PRId64, (int64_t)number >> unused_bits);
    else
        snprintf(text, 32, "%" PRIu64, number >> unused_bits);
    return text;
}

static int take_task_change(struct timed_functions *functions, const struct call_record *record)
{
    bool is_thread = record->site == CALLS_THREAD_EXIT;
    int error = record->site == CALLS_FORK
                    ? 0
                    : call_pairing_exit(functions->pairing, record->pid,
                                        is_thread ? record->tid : 0, record->time_ns);

    if (is_thread || record->site == CALLS_PROCESS_EXIT)
        probe_overhead_exit(&functions->overhead, record->tid);
    functions->awaits_exec &= record->site != CALLS_EXEC;
    return error ?: probe_scope_note(functions->scope, record);
}

static int take_record(void *context, const struct call_record *record, const char *label)
{
    struct timed_functions *functions = context;

    if (record->site >= CALLS_MAX_SITES)
        return take_task_change(functions, record);
    if (functions->awaits_exec || record->site >= functions->sites.list.count)
        return 0;
    const struct probe_site *site = functions->sites.list.items[record->site];
    return probe_overhead_hit(&functions->overhead, record, site->is_emulated)
               ?: call_pairing_hit(functions->pairing, record, &site->roles,
                                   label_text(site, label, (char[32]){0}));
}

static int send_losses(struct timed_functions *functions)
{
    struct loss records = {.count = uprobes_take_lost_records(functions->probes),
                           .reason = LOSS_RING_FULL};
    struct loss processes = {.count = uprobes_take_lost_processes(functions->probes),
                             .reason = LOSS_PROCESSES};
    int error = send_loss(functions, records) ?: send_loss(functions, processes);

    error = error ?: send_loss(functions, functions->untimed);
    functions->untimed.count = 0;
    return error;
}

static int read_round(struct timed_functions *functions, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t oldest_ns = now_ns;

    if (is_last)
        uprobes_stop(functions->probes);
    int error = uprobes_drain(functions->probes, take_record, functions);
    error = error ?: probe_scope_update(functions->scope);
    error = error ?: call_pairing_round(functions->pairing, now_ns, is_last, &oldest_ns);
    series_table_note_open(functions->table, oldest_ns);
    return error ?: send_losses(functions);
}

static int note_silence(const struct timed_functions *functions,
                        const struct probe_request *request)
{
    if (request->is_usdt)
        return feed_note(feed_of(functions), PARTICIPANT_LOCAL,
                         "no thread reached the first probe of %s", request->text);
    return feed_note(feed_of(functions), PARTICIPANT_LOCAL, "%s was not called; " WHY_NO_CALLS,
                     function_target_symbol(request->text));
}

static int read_source(void *source, bool is_last)
{
    struct timed_functions *functions = source;
    int error = read_round(functions, is_last);

    if (!is_last)
        return error;
    probe_scope_free(functions->scope);
    functions->scope = NULL;
    for (size_t i = 0; i < functions->requests->count && !error; i++)
        if (!functions->list[i].was_called)
            error = note_silence(functions, &functions->requests->list[i]);
    return error ?: probe_overhead_send_share(&functions->overhead, feed_of(functions));
}

static unsigned fill_percent(const void *source)
{
    return uprobes_fill_percent(((const struct timed_functions *)source)->probes);
}

static void explain_silence(const void *source, const char *target)
{
    const struct timed_functions *functions = source;
    const struct probe_request *first = &functions->requests->list[0];

    if (functions->has_untimed)
        log_error("no call in %s could be timed to its end; trace for longer, or name a caller",
                  target);
    else if (first->is_usdt)
        log_error("%s did not reach the first probe of %s meanwhile", target, first->text);
    else
        log_error("no timed function was called in %s; " WHY_NO_CALLS, target);
}

static bool is_wanted(const struct source_requests *requests)
{
    return requests->functions.count;
}

const struct source_ops probe_source = {
    .name = "uprobes",
    .flags = SOURCE_PICKS_PROCESSES,
    .is_wanted = is_wanted,
    .open = open_source,
    .close = close_source,
    .read = read_source,
    .add_process = add_process,
    .start = start,
    .admit = admit,
    .fill_percent = fill_percent,
    .explain_silence = explain_silence,
};
