/*
 * Evidence that a call was left can be wrong: a coroutine switch looks like a longjmp. Such a call
 * is therefore set aside, and still ends as usual if it returns within a second. After that has
 * happened once, the same kind of evidence no longer counts in that process.
 */
#include "sources/probes/call_pairing.h"

#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

#define GRACE_NS NS_PER_SECOND
/* Without a landing, a call ends this long at most after it was last known to be under way. */
#define UNSEEN_END_NS (10 * NS_PER_US)
#define CHECKS_PER_AGE 32
#define MAX_SKIPPED_BYTES 64 /* between a return address and its probe */
#define MAX_CALLS (1 << 18)

enum evidence {
    BY_STACK_POINTER = 1,
    BY_LOOKING = 2,
    BY_LANDING = 4
};

/* Functions nest on one stack. Each USDT pair has a stack of its own. */
struct stack_key {
    uint64_t id; /* the goroutine, or else the thread */
    uint32_t pid;
    uint32_t pair; /* its number plus 1; 0 for functions */
};

struct call {
    struct timed_call timed; /* end_ns is 0 until there is evidence of an end */
    uint64_t position;
    uint64_t return_address;
    uint64_t alive_ns;
    uint64_t jumped_ns;
    uint64_t left_ns;
    uint16_t losses;
    uint8_t evidence;
    bool is_unsure; /* it may have returned to a place without a probe */
    bool looks_gone;
    bool is_goroutine;
    bool shares_frame;
};

NAMED_VECTOR(stack, struct call);

struct aside_key {
    struct stack_key stack;
    uint64_t position;
    uint64_t function;
};

struct call_pairing {
    struct pairing_hooks hooks;
    struct map stacks;
    struct map aside;
    struct map refuted; /* by pid: evidence that has proved wrong */
    uint64_t functions; /* those that have had a call */
    uint64_t pairs;
    uint64_t nesting_pairs; /* these have begun twice at one depth, and then ended twice */
    int64_t begun[MAX_FUNCTIONS];
    size_t call_count;
    int error;
};

#define for_each_bit(bit, mask)                                                                    \
    for (uint64_t rest = (mask), (bit) = 0; rest && ((bit) = __builtin_ctzll(rest), true);         \
         rest &= rest - 1)

struct call_pairing *call_pairing_new(const struct pairing_hooks *hooks)
{
    struct call_pairing *pairing = malloc(sizeof(*pairing));

    if (pairing)
        *pairing = (struct call_pairing){.hooks = *hooks,
                                         .stacks = MAP_OF(struct stack_key, struct stack),
                                         .aside = MAP_OF(struct aside_key, struct call),
                                         .refuted = MAP_OF(uint32_t, uint8_t)};
    return pairing;
}

void call_pairing_free(struct call_pairing *pairing)
{
    size_t cursor = 0;

    if (!pairing)
        return;
    for (struct stack *stack; (stack = map_next(&pairing->stacks, &cursor, NULL));)
        vector_free(stack);
    map_free(&pairing->stacks);
    map_free(&pairing->aside);
    map_free(&pairing->refuted);
    free(pairing);
}

static void report(struct call_pairing *pairing, struct call *call, enum call_state state)
{
    call->timed.state = state;
    pairing->call_count -= state != CALL_OPEN;
    pairing->error = pairing->error ?: pairing->hooks.on_call(pairing->hooks.context, &call->timed);
}

static void finish(struct call_pairing *pairing, struct call *call, const struct call_record *at)
{
    call->timed.end_ns = MAX(at->time_ns, call->timed.start_ns);
    call->timed.cpu = at->cpu;
    if (call->timed.tid != at->tid)
        call->timed.tid = 0;
    report(pairing, call, call->losses == at->losses ? CALL_ENDED : CALL_LOST);
}

static void estimate_end(struct call *call, uint64_t latest_ns)
{
    if (!call->timed.end_ns)
        call->timed.end_ns = CLAMP(latest_ns, call->alive_ns, call->alive_ns + UNSEEN_END_NS);
}

static void abandon(struct call_pairing *pairing, struct call *call, uint64_t latest_ns)
{
    estimate_end(call, latest_ns);
    report(pairing, call, call->is_unsure ? CALL_LOST : CALL_ABANDONED);
}

static struct call *top_of(const struct stack *stack)
{
    return stack && stack->count ? &stack->items[stack->count - 1] : NULL;
}

static void set_aside(struct call_pairing *pairing, const struct stack_key *key,
                      struct stack *stack, enum evidence evidence, uint64_t time_ns)
{
    struct call *call = &stack->items[--stack->count];
    struct aside_key aside = {*key, call->position, call->timed.function};
    struct call *place = map_insert(&pairing->aside, &aside);

    if (!place) {
        pairing->error = -ENOMEM;
        return;
    }
    if (place->evidence)
        abandon(pairing, place, time_ns);
    if (evidence == BY_LANDING && !call->timed.end_ns)
        call->timed.end_ns = time_ns;
    estimate_end(call, time_ns);
    if (stack->count)
        top_of(stack)->alive_ns = MAX(top_of(stack)->alive_ns, call->alive_ns);
    call->evidence = evidence;
    call->left_ns = time_ns;
    *place = *call;
}

/* The stack pointer is at `position`, so deeper calls are gone. */
static void leave_deeper(struct call_pairing *pairing, const struct stack_key *key,
                         struct stack *stack, uint64_t position, enum evidence evidence,
                         uint64_t time_ns)
{
    while (top_of(stack) && top_of(stack)->position < position)
        set_aside(pairing, key, stack, evidence, time_ns);
}

static struct stack_key key_of(const struct call_record *record, uint32_t pair)
{
    return (struct stack_key){record->goroutine ?: record->tid, record->pid, pair};
}

static void push(struct call_pairing *pairing, struct stack *stack, uint32_t function,
                 const struct call_record *record, const struct site_roles *roles,
                 const char *label)
{
    struct call call = {.timed = {.start_ns = record->time_ns,
                                  .index = pairing->begun[function]++,
                                  .function = function,
                                  .pid = record->pid,
                                  .tid = record->tid,
                                  .cpu = record->cpu},
                        .position = record->position,
                        .return_address = record->return_address,
                        .alive_ns = record->time_ns,
                        .losses = record->losses,
                        .is_goroutine = record->goroutine != 0,
                        .shares_frame = roles->shares_frame};

    if (label)
        text_copy(call.timed.label, sizeof(call.timed.label), label);
    if (++pairing->call_count > MAX_CALLS)
        report(pairing, &call, CALL_LOST);
    else
        pairing->error = pairing->error ?: vector_push(stack, call);
}

/* Whether a call at the position of a new entry has jumped there, and so goes on. */
static bool goes_on(const struct call *call, const struct call_record *record,
                    const struct site_roles *roles)
{
    bool is_reentered = roles->enters >> call->timed.function & 1;

    return call->return_address == record->return_address && !call->is_unsure &&
           !call->looks_gone && !call->timed.end_ns &&
           (!is_reentered || roles->loops_to_entry || call->jumped_ns);
}

static void enter(struct call_pairing *pairing, const struct stack_key *key, struct stack *stack,
                  const struct call_record *record, const struct site_roles *roles,
                  const char *label)
{
    uint64_t entering = roles->enters;
    size_t first = stack->count;
    bool is_same_call = true;

    while (first > 0 && stack->items[first - 1].position == record->position)
        is_same_call &= goes_on(&stack->items[--first], record, roles);
    while (!is_same_call && stack->count > first)
        abandon(pairing, &stack->items[--stack->count], record->time_ns);
    for (size_t i = first; i < stack->count; i++)
        entering &= ~(1ULL << stack->items[i].timed.function);
    for_each_bit (function, pairing->aside.count ? pairing->functions : 0) {
        struct aside_key aside = {*key, record->position, function};
        struct call *call = map_find(&pairing->aside, &aside);

        if (call) {
            abandon(pairing, call, record->time_ns);
            map_remove(&pairing->aside, &aside);
        }
    }
    pairing->functions |= entering;
    for_each_bit (function, entering)
        push(pairing, stack, function, record, roles, label);
}

/* A return site and a followed tail call are passed by other code too. */
static bool is_own_return(const struct call *call, const struct call_record *record,
                          const struct site_roles *site)
{
    if (!site)
        return call->return_address == record->return_address;
    return record->address - call->return_address < MAX_SKIPPED_BYTES &&
           (!call->is_unsure || site->since_ns <= call->jumped_ns);
}

static void take_back(struct call_pairing *pairing, const struct aside_key *key, struct call *call,
                      const struct call_record *record)
{
    uint8_t *refuted = map_insert(&pairing->refuted, &record->pid);

    if (refuted && record->time_ns > call->left_ns)
        *refuted |= call->evidence;
    finish(pairing, call, record);
    map_remove(&pairing->aside, key);
}

/* `site`: the roles of a return site, or NULL for a ret instruction. */
static void return_from(struct call_pairing *pairing, const struct stack_key *key,
                        struct stack *stack, const struct call_record *record,
                        const struct site_roles *site)
{
    uint64_t position = record->position - (site ? CALLS_POPPED_BY_RETURN : 0);

    leave_deeper(pairing, key, stack, position, BY_STACK_POINTER, record->time_ns);
    for (struct call *call; (call = top_of(stack)) && call->position == position; stack->count--) {
        /* Another tracer's return probe changes the return address, so trust a sure call. */
        if ((!site && !call->is_unsure) || is_own_return(call, record, site))
            finish(pairing, call, record);
        else
            abandon(pairing, call, record->time_ns);
    }
    for_each_bit (function, pairing->aside.count ? pairing->functions : 0) {
        struct aside_key aside = {*key, position, function};
        struct call *call = map_find(&pairing->aside, &aside);

        /* A followed tail call can start from another call at the same place, but not this one. */
        if (call && is_own_return(call, record, site) && (!site || call->jumped_ns))
            take_back(pairing, &aside, call, record);
    }
}

static void jump_away(struct call_pairing *pairing, struct stack *stack,
                      const struct call_record *record)
{
    for (size_t i = stack->count; i > 0 && stack->items[i - 1].position == record->position; i--) {
        struct call *call = &stack->items[i - 1];

        if (call->jumped_ns)
            continue;
        call->jumped_ns = record->time_ns;
        call->is_unsure = pairing->hooks.watch_return(pairing->hooks.context, record->pid,
                                                      call->return_address) > record->time_ns;
    }
}

static struct stack *stack_for(struct call_pairing *pairing, const struct stack_key *key,
                               uint16_t losses)
{
    struct stack *stack = map_insert(&pairing->stacks, key);

    if (!stack)
        pairing->error = -ENOMEM;
    while (top_of(stack) && top_of(stack)->losses != losses)
        report(pairing, &stack->items[--stack->count], CALL_LOST);
    return stack;
}

static void hit_function(struct call_pairing *pairing, const struct call_record *record,
                         const struct site_roles *roles, const char *label)
{
    struct stack_key key = key_of(record, 0);
    struct stack *stack = stack_for(pairing, &key, record->losses);

    if (!stack)
        return;
    if (roles->is_return_site)
        return_from(pairing, &key, stack, record, roles);
    if (roles->enters) {
        leave_deeper(pairing, &key, stack, record->position, BY_STACK_POINTER, record->time_ns);
        enter(pairing, &key, stack, record, roles, label);
    }
    if (roles->is_jump)
        jump_away(pairing, stack, record);
    if (roles->is_return)
        return_from(pairing, &key, stack, record, NULL);
}

static void unwind_stack(struct call_pairing *pairing, const struct call_record *record,
                         const struct site_roles *roles, uint32_t pair)
{
    struct stack_key key = key_of(record, pair);
    struct stack *stack = stack_for(pairing, &key, record->losses);

    if (!top_of(stack) || (pair && !top_of(stack)->shares_frame))
        return;
    if (roles->is_landing) {
        leave_deeper(pairing, &key, stack, record->landing + !pair, BY_LANDING, record->time_ns);
        return;
    }
    vector_for_each (call, stack)
        call->timed.end_ns = call->timed.end_ns ?: record->time_ns;
}

static void begin_pair(struct call_pairing *pairing, uint32_t pair,
                       const struct call_record *record, const struct site_roles *roles,
                       const char *label)
{
    struct stack_key key = key_of(record, pair + 1);
    struct stack *stack = stack_for(pairing, &key, record->losses);
    bool nests = pairing->nesting_pairs >> pair & 1;

    if (!stack)
        return;
    pairing->pairs |= 1ULL << pair;
    leave_deeper(pairing, &key, stack, record->position + !nests, BY_STACK_POINTER,
                 record->time_ns);
    push(pairing, stack, pair, record, roles, label);
}

static void end_pair(struct call_pairing *pairing, uint32_t pair, const struct call_record *record,
                     const struct site_roles *roles)
{
    struct stack_key key = key_of(record, pair + 1);
    struct stack *stack = stack_for(pairing, &key, record->losses);
    struct aside_key aside = {key, record->position, pair};

    if (roles->shares_frame && stack && stack->count > 1)
        leave_deeper(pairing, &key, stack, record->position, BY_STACK_POINTER, record->time_ns);
    if (top_of(stack)) {
        finish(pairing, &stack->items[--stack->count], record);
        return;
    }
    struct call *call = map_find(&pairing->aside, &aside);
    if (call) {
        pairing->nesting_pairs |= (uint64_t)(call->evidence == BY_STACK_POINTER) << pair;
        take_back(pairing, &aside, call, record);
    }
}

int call_pairing_hit(struct call_pairing *pairing, const struct call_record *record,
                     const struct site_roles *roles, const char *label)
{
    if (roles->is_landing || roles->is_panic) {
        unwind_stack(pairing, record, roles, 0);
        for_each_bit (pair, pairing->pairs)
            unwind_stack(pairing, record, roles, pair + 1);
    }
    if (roles->enters || roles->is_return || roles->is_jump || roles->is_return_site)
        hit_function(pairing, record, roles, label);
    for_each_bit (pair, roles->ends)
        end_pair(pairing, pair, record, roles);
    for_each_bit (pair, roles->begins)
        begin_pair(pairing, pair, record, roles, label);
    return pairing->error;
}

static void close_stack(struct call_pairing *pairing, const struct stack_key *key,
                        enum call_state state, uint64_t time_ns)
{
    struct stack *stack = map_find(&pairing->stacks, key);

    if (!stack)
        return;
    uint16_t losses = pairing->hooks.losses_of(pairing->hooks.context, key->id);
    for (struct call *call; (call = top_of(stack)); stack->count--) {
        call->timed.end_ns = call->timed.end_ns ?: MAX(time_ns, call->timed.start_ns);
        report(pairing, call, call->is_unsure || call->losses != losses ? CALL_LOST : state);
    }
    vector_free(stack);
    map_remove(&pairing->stacks, key);
}

static int close_process(struct call_pairing *pairing, uint32_t pid, enum call_state state,
                         uint64_t time_ns)
{
    VECTOR(struct stack_key) keys = {0};
    const struct stack_key *key = NULL;

    for (size_t cursor = 0; map_next(&pairing->stacks, &cursor, (const void **)&key);)
        if (key->pid == pid)
            pairing->error = pairing->error ?: vector_push(&keys, *key);
    vector_for_each (found, &keys)
        close_stack(pairing, found, state, time_ns);
    vector_free(&keys);
    map_remove(&pairing->refuted, &pid);
    return pairing->error;
}

int call_pairing_exit(struct call_pairing *pairing, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    if (!tid)
        return close_process(pairing, pid, CALL_ABANDONED, time_ns);
    close_stack(pairing, &(struct stack_key){tid, pid, 0}, CALL_ABANDONED, time_ns);
    for_each_bit (pair, pairing->pairs)
        close_stack(pairing, &(struct stack_key){tid, pid, pair + 1}, CALL_ABANDONED, time_ns);
    return pairing->error;
}

int call_pairing_forget(struct call_pairing *pairing, uint32_t pid)
{
    return close_process(pairing, pid, CALL_LOST, 0);
}

struct round {
    uint64_t now_ns;
    uint64_t oldest_ns;
    bool is_last;
};

static void report_open(struct call_pairing *pairing, struct call call, const struct round *round)
{
    call.timed.end_ns = MAX(round->now_ns, call.timed.start_ns);
    report(pairing, &call, CALL_OPEN);
}

/*
 * Finds what no probe has seen: a longjmp or an exception in another library. A call that has just
 * returned looks the same, so the verdict waits for the next round's hits.
 */
static void check_stack(struct call_pairing *pairing, const struct stack_key *key,
                        struct stack *stack, const struct round *round)
{
    while (top_of(stack) && top_of(stack)->looks_gone)
        set_aside(pairing, key, stack, BY_LOOKING, round->now_ns);
    for (size_t i = key->pair || round->is_last ? 0 : stack->count; i-- > 0;) {
        struct call *call = &stack->items[i];
        uint64_t age_ns = SATURATING_SUB(round->now_ns, call->timed.start_ns);

        if (call->is_goroutine ||
            round->now_ns < call->alive_ns + MAX(age_ns / CHECKS_PER_AGE, NS_PER_MS))
            return;
        call->looks_gone =
            pairing->hooks.is_gone(call->timed.tid, call->position, call->return_address);
        if (!call->looks_gone) {
            call->alive_ns = round->now_ns;
            return;
        }
    }
}

static void settle_stack(struct call_pairing *pairing, const struct stack_key *key,
                         struct round *round)
{
    struct stack *stack =
        stack_for(pairing, key, pairing->hooks.losses_of(pairing->hooks.context, key->id));
    size_t kept = 0;

    if (!stack)
        return;
    check_stack(pairing, key, stack, round);
    vector_for_each (call, stack) {
        bool is_doubtful = call->is_unsure || call->looks_gone || call->timed.end_ns;

        if ((is_doubtful && round->is_last) ||
            (call->is_unsure && round->now_ns > call->jumped_ns + GRACE_NS)) {
            abandon(pairing, call, round->now_ns);
            continue;
        }
        if (!is_doubtful)
            report_open(pairing, *call, round);
        round->oldest_ns = MIN(round->oldest_ns, call->timed.start_ns);
        stack->items[kept++] = *call;
    }
    stack->count = kept;
}

static void settle_aside(struct call_pairing *pairing, struct round *round)
{
    VECTOR(struct aside_key) settled = {0};
    const struct aside_key *key = NULL;
    size_t cursor = 0;

    for (struct call *call; (call = map_next(&pairing->aside, &cursor, (const void **)&key));) {
        const uint8_t *refuted = map_find(&pairing->refuted, &call->timed.pid);

        if (refuted && *refuted & call->evidence && !call->is_unsure) {
            report_open(pairing, *call, round);
        } else if (round->is_last || round->now_ns > call->left_ns + GRACE_NS) {
            abandon(pairing, call, round->now_ns);
            pairing->error = pairing->error ?: vector_push(&settled, *key);
        }
        round->oldest_ns = MIN(round->oldest_ns, call->timed.start_ns);
    }
    vector_for_each (done, &settled)
        map_remove(&pairing->aside, done);
    vector_free(&settled);
}

int call_pairing_round(struct call_pairing *pairing, uint64_t now_ns, bool is_last,
                       uint64_t *oldest_ns)
{
    struct round round = {now_ns, now_ns, is_last};
    VECTOR(struct stack_key) busy = {0};
    const struct stack_key *key = NULL;
    size_t cursor = 0;

    for (struct stack *stack; (stack = map_next(&pairing->stacks, &cursor, (const void **)&key));)
        if (stack->count)
            pairing->error = pairing->error ?: vector_push(&busy, *key);
    vector_for_each (found, &busy)
        settle_stack(pairing, found, &round);
    vector_free(&busy);
    settle_aside(pairing, &round);
    *oldest_ns = round.oldest_ns;
    return pairing->error;
}
