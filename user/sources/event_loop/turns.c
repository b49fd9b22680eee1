#include "sources/event_loop/turns.h"

#include <errno.h>

#define MANY_CALLS 256
#define ENOUGH_CALLS 8
#define FEWEST_CALLS 3
#define MAX_HELD 1024
#define MAX_INNER 64
#define SHORT_WAIT_NS (50 * NS_PER_MS)
#define LONG_WAIT_NS NS_PER_SECOND

static int end_turn(struct turns *turns, const struct wait_call *call, uint64_t end_ns,
                    uint16_t flags, const struct turn_hooks *hooks)
{
    const struct iteration turn = {.index = turns->count,
                                   .start_ns = turns->open_ns,
                                   .end_ns = MAX(end_ns, turns->open_ns),
                                   .tid = call->tid,
                                   .cpu = call->cpu,
                                   .flags = flags};

    if (!turns->open_ns)
        return 0;
    turns->open_ns = 0;
    turns->count++;
    return hooks->on_turn(hooks->context, &turn);
}

/* A thread that exits by itself is shutting down, unless a client had just asked for something. */
static int end_thread(struct turns *turns, const struct wait_call *call,
                      const struct turn_hooks *hooks)
{
    if (!call_is_exit(call->number))
        return end_turn(turns, call, call->end_ns, ITERATION_ABANDONED, hooks);
    turns->open_ns = turns->serves_turn ? turns->open_ns : 0;
    return end_turn(turns, call, call->start_ns, 0, hooks);
}

static int cut(struct turns *turns, const struct wait_call *call, const struct wait_site *site,
               const struct turn_hooks *hooks)
{
    if (call->step == WAIT_CALL_THREAD_ENDS)
        return end_thread(turns, call, hooks);
    if (!work_waits_include(&turns->waits, site, hooks->chosen))
        return 0;
    int error = end_turn(turns, call, call->start_ns, 0, hooks);

    if (call->step == WAIT_CALL_RETURNS) {
        turns->open_ns = call->ready_ns ?: call->end_ns;
        turns->cpu = call->cpu;
        turns->serves_turn =
            site->object == OBJECT_CLIENTS && call_class_of(site->number) == CALL_READ;
    }
    return error;
}

static int release_held(struct turns *turns, const struct turn_hooks *hooks)
{
    int error = 0;

    turns->is_decided = true;
    vector_for_each (held, &turns->held) {
        /* Its site may have slept since, and shown what it waits on. */
        for (size_t i = 0; i < turns->waits.count && !held->site.has_slept; i++) {
            const struct wait_site *site = &turns->waits.sites[i];

            if (site->stack_pointer == held->site.stack_pointer &&
                site->number == held->site.number)
                held->site = *site;
        }
        error = error ?: cut(turns, &held->call, &held->site, hooks);
    }
    vector_free(&turns->held);
    return error;
}

int turns_decide(struct turns *turns, uint64_t now_ns, bool is_last, const struct turn_hooks *hooks)
{
    const struct wait_site *main = work_waits_main(&turns->waits);

    if (turns->is_decided || !main || !turns->held.count)
        return 0;
    uint64_t waited_ns = SATURATING_SUB(now_ns, turns->held.items->call.end_ns);
    uint64_t needed = is_last || waited_ns >= LONG_WAIT_NS ? FEWEST_CALLS
                      : waited_ns >= SHORT_WAIT_NS         ? ENOUGH_CALLS
                                                           : MANY_CALLS;

    if (main->object == OBJECT_CLIENTS || hooks->chosen->count)
        needed = hooks->chosen->count && !is_last && waited_ns < SHORT_WAIT_NS ? ENOUGH_CALLS : 1;
    return main->calls >= needed || turns->held.count >= MAX_HELD ? release_held(turns, hooks) : 0;
}

/* What seemed a long turn of the old loop was the first turns of the new one. */
static int change_loop(struct turns *turns, const struct turn_hooks *hooks)
{
    int error = 0;

    turns->open_ns = 0;
    vector_for_each (held, &turns->inner)
        error = error ?: cut(turns, &held->call, &held->site, hooks);
    turns->inner.count = 0;
    return error;
}

static int cut_or_keep(struct turns *turns, const struct wait_call *call,
                       const struct wait_site *site, const struct turn_hooks *hooks)
{
    if (turns->has_ended || work_waits_include(&turns->waits, site, hooks->chosen)) {
        turns->inner.count = 0;
        return cut(turns, call, site, hooks);
    }
    turns->inner.count %= MAX_INNER;
    return vector_push(&turns->inner, (struct held_call){*call, *site});
}

int turns_add(struct turns *turns, const struct wait_call *call, const struct turn_hooks *hooks)
{
    static const struct wait_site none;
    const struct wait_site *before = work_waits_main(&turns->waits);
    const struct wait_site *site = &none;

    turns->has_ended = call->step == WAIT_CALL_THREAD_ENDS;
    if (!turns->has_ended && !(site = work_waits_note(&turns->waits, call, hooks->chosen)))
        return 0;
    bool has_changed =
        before != work_waits_main(&turns->waits) && (!before || before->object != OBJECT_CLIENTS);

    if (turns->is_decided)
        return (has_changed ? change_loop(turns, hooks) : 0)
                   ?: cut_or_keep(turns, call, site, hooks);
    if (vector_push(&turns->held, (struct held_call){*call, *site}))
        return -ENOMEM;
    return turns_decide(turns, call->end_ns, turns->has_ended, hooks);
}

void turns_free(struct turns *turns)
{
    vector_free(&turns->held);
    vector_free(&turns->inner);
}
