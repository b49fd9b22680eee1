#include "sources/event_loop/work_waits.h"

#include <stdlib.h>

#define FAR_MORE_OFTEN 64
#define SELDOM_PART 4
#define CALLS_TO_TAKE_OVER 8
#define OUTER_BYTES 512 /* a wait this much higher on the stack is in an outer function */
#define NEAR_BYTES 256
#define STACK_BYTES (8 << 20)

static bool is_chosen(const struct chosen_calls *chosen, int number)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->numbers[i] == number)
            return true;
    return !chosen->count || call_is_restart(number);
}

/* How much higher on the stack `a` is; 0 if they lie on different stacks. */
static int64_t height_above(const struct wait_site *a, const struct wait_site *b)
{
    int64_t bytes = (int64_t)(a->stack_pointer - b->stack_pointer);

    return llabs(bytes) < STACK_BYTES ? bytes : 0;
}

static bool is_sleep(const struct wait_site *site)
{
    return call_class_of(site->number) == CALL_SLEEP;
}

/* A program changes its ways, as after its start, and then the old counts say nothing. */
static bool has_taken_over(const struct wait_site *site, const struct wait_site *main)
{
    return site->calls_since_main >= CALLS_TO_TAKE_OVER && site->has_slept && is_sleep(main) &&
           !is_sleep(site) && site->object != OBJECT_SERVER &&
           height_above(site, main) > -OUTER_BYTES;
}

static bool is_likelier(const struct wait_site *a, const struct wait_site *b)
{
    if ((a->object == OBJECT_CLIENTS) != (b->object == OBJECT_CLIENTS))
        return a->object == OBJECT_CLIENTS;
    if (a->calls >= FAR_MORE_OFTEN * b->calls || b->calls >= FAR_MORE_OFTEN * a->calls)
        return a->calls > b->calls;
    if (a->has_slept != b->has_slept)
        return a->has_slept;
    /* A thread that calls a server mostly does so for a request of its own. */
    if ((a->object == OBJECT_SERVER) != (b->object == OBJECT_SERVER))
        return b->object == OBJECT_SERVER;
    /* The outer one must recur too: a wait at the program's start is outer, and never comes again.
     */
    if (llabs(height_above(a, b)) >= OUTER_BYTES && MIN(a->calls, b->calls) >= 3)
        return height_above(a, b) > 0;
    /*
     * A pool whose jobs sleep looks like a timer that hands work on. Taking the first for the
     * second would blame its idle time, while the other mistake loses nothing: the worker is timed
     * too.
     */
    if (is_sleep(a) != is_sleep(b) &&
        MAX(a->calls, b->calls) < SELDOM_PART * MIN(a->calls, b->calls))
        return is_sleep(b);
    if (a->calls >= 2 * b->calls || b->calls >= 2 * a->calls)
        return a->calls > b->calls;
    return a->slept_ns > 2 * b->slept_ns;
}

/* A condition variable has two words, which it uses in turn. */
static bool is_one_futex(uint32_t a, uint32_t b)
{
    return a - b <= sizeof(uint32_t) || b - a <= sizeof(uint32_t);
}

static struct wait_site *find(struct work_waits *waits, const struct wait_call *call)
{
    struct wait_site *found = NULL;

    for (struct wait_site *site = waits->sites; site < waits->sites + waits->count; site++) {
        if (site->stack_pointer != call->stack_pointer ||
            (site->number != call->number && !call_is_restart(call->number)) ||
            (call_class_of(call->number) == CALL_FUTEX &&
             !is_one_futex(site->argument, call->argument)))
            continue;
        if (call->step == WAIT_CALL_SLEEPS ? site->object == call->object
                                           : site->argument == call->argument)
            return site;
        /* A read of another descriptor may never sleep, and a site gets its object as it does. */
        if (call->step == WAIT_CALL_SLEEPS ? !site->has_slept
                                           : call_class_of(call->number) != CALL_READ)
            found = site;
    }
    return found;
}

static struct wait_site *add(struct work_waits *waits, const struct wait_call *call)
{
    struct wait_site *place = NULL;

    if (waits->count < MAX_WAIT_SITES)
        place = &waits->sites[waits->count++];
    else
        for (struct wait_site *site = waits->sites; site < waits->sites + waits->count; site++)
            if (site != &waits->sites[waits->main] && (!place || site->calls < place->calls))
                place = site;
    *place =
        (struct wait_site){call->stack_pointer, .argument = call->argument, .number = call->number};
    return place;
}

static void note_client(struct work_waits *waits, struct wait_site *site,
                        const struct wait_call *call)
{
    enum call_class class = call_class_of(site->number);

    if (site->object == OBJECT_CLIENTS) {
        waits->client = class == CALL_READ || class == CALL_POLL ? call->argument + 1 : 0;
        waits->is_between_clients = false;
    }
    site->is_between_clients = waits->is_between_clients;
}

static void choose_main(struct work_waits *waits, struct wait_site *site)
{
    struct wait_site *main = &waits->sites[waits->main];

    if (has_taken_over(site, main))
        main->calls = MIN(main->calls, site->calls_since_main);
    if (is_likelier(site, main))
        waits->main = (size_t)(site - waits->sites);
    for (size_t i = 0; site == &waits->sites[waits->main] && i < waits->count; i++)
        waits->sites[i].calls_since_main = 0;
}

const struct wait_site *work_waits_note(struct work_waits *waits, const struct wait_call *call,
                                        const struct chosen_calls *chosen)
{
    if (call_class_of(call->number) == CALL_CLOSE) {
        waits->is_between_clients |= waits->client == call->argument + 1;
        return NULL;
    }
    bool sleeps = call->step == WAIT_CALL_SLEEPS;
    bool has_slept = waits->asleep_in && waits->asleep_since_ns == call->start_ns;
    struct wait_site *site = has_slept ? &waits->sites[waits->asleep_in - 1] : find(waits, call);

    waits->asleep_in = 0;
    if (!site &&
        (!is_chosen(chosen, call->number) || (call_is_restart(call->number) && chosen->count) ||
         (!sleeps && call_class_of(call->number) == CALL_READ)))
        return NULL;
    site = site ?: add(waits, call);
    site->calls += !has_slept;
    site->calls_since_main += !has_slept;
    if (sleeps) {
        site->has_slept = true;
        site->object = call->object;
        site->argument = call_is_restart(call->number) ? site->argument : call->argument;
        waits->asleep_in = (size_t)(site - waits->sites) + 1;
        waits->asleep_since_ns = call->start_ns;
    } else {
        site->slept_ns += SATURATING_SUB(call->ready_ns, call->start_ns);
    }
    note_client(waits, site, call);
    choose_main(waits, site);
    return site;
}

const struct wait_site *work_waits_main(const struct work_waits *waits)
{
    return waits->count ? &waits->sites[waits->main] : NULL;
}

bool work_waits_include(const struct work_waits *waits, const struct wait_site *site,
                        const struct chosen_calls *chosen)
{
    const struct wait_site *main = &waits->sites[waits->main];
    enum call_class class = call_class_of(site->number);
    bool is_main = site->number == main->number && site->stack_pointer == main->stack_pointer &&
                   site->object == main->object;

    /* Another futex at the same place is for work too if the thread takes them in turn. */
    if (is_main && class == CALL_FUTEX && !is_one_futex(site->argument, main->argument))
        is_main = site->calls * SELDOM_PART > main->calls || waits->count == MAX_WAIT_SITES;
    if (is_main || site->object == OBJECT_CLIENTS ||
        (chosen->count && site->number != main->number))
        return true;
    if (waits->is_go)
        return class == CALL_EPOLL || class == CALL_FUTEX || class == CALL_SLEEP;
    /* A thread of a pool waits for its next connection. */
    if (site->is_between_clients && site->object != OBJECT_SERVER)
        return true;
    if (site->object == OBJECT_SERVER || class == CALL_READ || class == CALL_SLEEP)
        return false;
    /* The same wait from a neighbouring place, as after a JIT has compiled its caller. */
    return site->number == main->number && class != CALL_POLL &&
           (class == CALL_FUTEX ? is_one_futex(site->argument, main->argument)
                                : site->argument == main->argument) &&
           height_above(site, main) > -NEAR_BYTES;
}
