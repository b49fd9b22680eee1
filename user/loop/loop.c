#include "loop/loop.h"

#include <errno.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define RELAXED(field) atomic_load_explicit(&(field), memory_order_relaxed)

/* How long a stopped initiator still waits for its reply. */
#define STOP_GRACE_NS (200 * NS_PER_MS)
/* Time away from the CPU is not the peer's silence: no poll counts for more than this. */
#define LONGEST_POLL_NS (ENGINE_MAX_SLEEP_MS * NS_PER_MS)
#define PROGRESS_PERIOD_NS (2 * NS_PER_MS)
#define SHORTEST_RETRY_NS NS_PER_MS
#define NAP_NS (20 * NS_PER_MS)
/* A paced loop wakes at least this early, so that the post is on time, and on a warm CPU. */
#define WAKE_EARLY_NS (100 * NS_PER_US)
#define WAKE_EARLY_DECAY 64

struct loop {
    struct engine_ops ops;
    struct engine *engine;
    struct loop_memory *memory;
    struct loop_plan plan;
    struct fine_clock clock;
    uint64_t *samples;
    uint64_t sample_limit;
    uint64_t now_ns;          /* the latest clock read */
    uint64_t end_ns;          /* when the plan's duration is over */
    uint64_t catch_up_end_ns; /* and until when a backlog may outlast that */
    uint64_t replied_ns;      /* the end of the last paced iteration */
    uint32_t polls;
    bool sleeps;
};

static __attribute__((noinline)) void note_gap(struct loop *loop, uint64_t end_ns)
{
    struct loop_record gap = {.type = LOOP_GAP, .start_ns = loop->now_ns, .end_ns = end_ns};

    if (!loop->sleeps)
        loop_ring_push(&loop->memory->ring, &gap);
}

/* Every clock read goes through here, so that every gap is seen. */
INLINE uint64_t advance_to(struct loop *loop, uint64_t now)
{
    now = MAX(now, loop->now_ns);
    if (unlikely(now - loop->now_ns > RELAXED(loop->memory->gap_floor_ns)))
        note_gap(loop, now);
    loop->now_ns = now;
    return now;
}

INLINE uint64_t read_clock(struct loop *loop)
{
    return advance_to(loop, fine_clock_read_after_loads(&loop->clock));
}

/* Polls until the message is there, which was at loop->now_ns. */
INLINE int await_message(struct loop *loop, uint64_t stop_grace_ns)
{
    for (uint64_t silence_ns = 0;;) {
        uint64_t before = loop->now_ns;
        int arrived = loop->ops.poll(loop->engine);

        if (arrived) {
            read_clock(loop);
            return arrived < 0 ? arrived : 0;
        }
        /* Without a fence, so that the next poll comes sooner. */
        uint64_t period = advance_to(loop, fine_clock_read(&loop->clock)) - before;

        period = MIN(period, LONGEST_POLL_NS);
        loop->memory->poll_ns[loop->polls++ % LOOP_POLL_SAMPLES] =
            (uint32_t)period + loop->clock.real_read_ns;
        silence_ns += period;
        if (unlikely(RELAXED(loop->memory->stop)) && silence_ns >= stop_grace_ns)
            return -ECANCELED;
        if (unlikely(silence_ns > loop->plan.timeout_ns))
            return -ETIME;
    }
}

INLINE uint32_t flags_of(const struct loop *loop, const struct loop_record *turn)
{
    bool slow = turn->end_ns - turn->start_ns > RELAXED(loop->memory->slow_ns);

    if (unlikely(turn->index < 0))
        return loop->plan.first_index ? 0 : ITERATION_REFERENCE;
    return (slow ? ITERATION_SLOW : 0) |
           ((uint64_t)turn->index & RELAXED(loop->memory->reference_mask) ? 0
                                                                          : ITERATION_REFERENCE);
}

static __attribute__((noinline)) void note_trouble(struct loop *loop, uint64_t start_ns,
                                                   uint64_t end_ns)
{
    struct engine_trouble trouble = loop->ops.take_trouble(loop->engine);

    if (trouble.count)
        loop_ring_push(&loop->memory->ring,
                       &(struct loop_record){(int64_t)trouble.count, start_ns, 0, end_ns,
                                             LOOP_TROUBLE, .flags = trouble.role});
}

static __attribute__((noinline)) void note_arrival(struct loop *loop, uint64_t start_ns,
                                                   uint64_t seen_ns)
{
    uint64_t arrival_ns = loop->ops.arrival_ns(loop->engine);

    if (arrival_ns > start_ns && arrival_ns < seen_ns)
        loop_ring_push(
            &loop->memory->ring,
            &(struct loop_record){.type = LOOP_ARRIVAL, .start_ns = arrival_ns, .end_ns = seen_ns});
}

/* A trouble goes into the ring before its iteration. Below a high threshold it still counts. */
INLINE void look_for_trouble(struct loop *loop, const struct loop_record *iteration)
{
    if (unlikely(loop->ops.take_trouble) &&
        (iteration->flags & ITERATION_SLOW || iteration->index < 0 ||
         iteration->end_ns - iteration->start_ns >= SHORTEST_RETRY_NS))
        note_trouble(loop, iteration->start_ns, iteration->end_ns);
}

INLINE void book_iteration(struct loop *loop, struct loop_record iteration)
{
    uint64_t duration_ns = iteration.end_ns - iteration.start_ns;

    if (likely(iteration.index >= 0))
        histogram_add(&loop->memory->histogram, duration_ns);
    if ((uint64_t)iteration.index < loop->sample_limit)
        loop->samples[iteration.index] = duration_ns;
    iteration.flags |= flags_of(loop, &iteration);
    look_for_trouble(loop, &iteration);
    if (unlikely(iteration.flags)) {
        struct loop_record copy = iteration; /* keeps the usual path in registers */

        if (loop->ops.arrival_ns)
            note_arrival(loop, copy.start_ns, copy.end_ns);
        loop_ring_push(&loop->memory->ring, &copy);
    }
}

/* Wakes early by twice as much as it has lately overslept. */
static void pause_until(struct loop *loop, uint64_t due_ns)
{
    uint64_t *early_ns = &loop->memory->wake_early_ns;

    due_ns = MIN(due_ns, loop->end_ns);
    *early_ns = MAX(MIN(*early_ns - *early_ns / WAKE_EARLY_DECAY, loop->plan.interval_ns / 2),
                    WAKE_EARLY_NS);
    while (loop->now_ns < due_ns && !RELAXED(loop->memory->stop)) {
        if (loop->plan.interval_ns < LOOP_SLEEPING_INTERVAL_NS ||
            due_ns - loop->now_ns <= *early_ns) {
            read_clock(loop);
            continue;
        }
        uint64_t wake_ns = MIN(due_ns - *early_ns, loop->now_ns + 5 * NAP_NS);

        clock_sleep_ns(wake_ns - loop->now_ns);
        loop->now_ns = clock_now_ns();
        *early_ns = MAX(*early_ns, 2 * SATURATING_SUB(loop->now_ns, wake_ns));
    }
}

INLINE int64_t index_after(const struct loop *loop, int64_t index)
{
    return index + 1 ?: (int64_t)loop->plan.first_index;
}

static void begin_timing(struct loop *loop)
{
    struct loop_memory *memory = loop->memory;

    memory->began_ns = loop->replied_ns = loop->now_ns;
    if (loop->plan.duration_ns)
        loop->end_ns = loop->now_ns + loop->plan.duration_ns;
    /* The pause between two batches adds nothing to a backlog. */
    if (!loop->plan.first_index)
        memory->next_due_ns = loop->now_ns;
    else if (memory->next_due_ns < loop->now_ns)
        memory->next_due_ns = loop->now_ns - SATURATING_SUB(memory->ended_ns, memory->next_due_ns);
    pause_until(loop, memory->next_due_ns);
}

/* A stall just before the end must not drop the messages that it has delayed. */
static __attribute__((noinline)) bool catches_up(struct loop *loop)
{
    if (!loop->catch_up_end_ns)
        loop->catch_up_end_ns = loop->now_ns + MIN(loop->plan.duration_ns, loop->plan.timeout_ns);
    return loop->plan.keeps_schedule && loop->memory->next_due_ns <= loop->now_ns &&
           loop->now_ns < loop->catch_up_end_ns;
}

/* Whether iteration `index` is to start now. */
INLINE bool goes_on(struct loop *loop, int64_t index)
{
    if (unlikely(index == (int64_t)loop->plan.first_index))
        begin_timing(loop);
    return index < (int64_t)loop->plan.iterations &&
           (likely(loop->now_ns < loop->end_ns) || catches_up(loop)) &&
           !RELAXED(loop->memory->stop);
}

/* So a stall costs every message that it delays, and not only the one in flight. */
static struct loop_record from_due_time(const struct loop *loop, struct loop_record iteration)
{
    uint64_t due_ns = loop->memory->next_due_ns;

    if (!loop->plan.keeps_schedule || iteration.index < 0)
        return iteration;
    if (SATURATING_SUB(iteration.start_ns, due_ns) > RELAXED(loop->memory->gap_floor_ns)) {
        iteration.start_ns = due_ns;
        iteration.backlog_ns = SATURATING_SUB(loop->replied_ns, due_ns);
    }
    /* The next one inherits its causes. */
    if (iteration.end_ns > due_ns + loop->plan.interval_ns)
        iteration.flags |= ITERATION_SLOW;
    return iteration;
}

/* Books a paced iteration at once, and waits for the next one's turn. */
static void pace(struct loop *loop, const struct loop_record *done)
{
    uint64_t *due_ns = &loop->memory->next_due_ns;

    book_iteration(loop, from_due_time(loop, *done));
    loop->replied_ns = done->end_ns;
    if (done->index >= 0)
        *due_ns = (loop->plan.keeps_schedule ? *due_ns : done->start_ns) + loop->plan.interval_ns;
    if (done->index >= 0 && done->index + 1 < (int64_t)loop->plan.iterations)
        pause_until(loop, *due_ns);
    else if (done->index < 0 && !loop->plan.first_index)
        pause_until(loop, done->start_ns + MIN(loop->plan.interval_ns, LOOP_SLEEPING_INTERVAL_NS));
}

static __attribute__((noinline)) void leave_open(struct loop *loop, struct loop_record iteration)
{
    iteration = from_due_time(loop, iteration);
    if (iteration.index >= 0)
        loop_ring_push(&loop->memory->ring, &iteration);
}

static int initiate(struct loop *loop)
{
    struct loop_record done = {0};
    bool unbooked = false;
    int error = 0;

    for (int64_t index = -(int64_t)loop->plan.lead_in; goes_on(loop, index);
         index = index_after(loop, index)) {
        uint64_t start_ns = loop->now_ns;

        error = loop->ops.post(loop->engine);
        uint64_t middle_ns = read_clock(loop);

        if (likely(unbooked))
            book_iteration(loop, done);
        unbooked = false;
        if (likely(!error) && loop->ops.shadow)
            error = loop->ops.shadow(loop->engine);
        if (likely(!error))
            error = await_message(loop, STOP_GRACE_NS);
        if (unlikely(error)) {
            leave_open(loop, (struct loop_record){index, start_ns, middle_ns, loop->now_ns,
                                                  LOOP_ITERATION, .flags = ITERATION_OPEN});
            break;
        }
        done =
            (struct loop_record){index, start_ns, middle_ns, loop->now_ns, .type = LOOP_ITERATION};
        unbooked = !loop->plan.interval_ns;
        if (unlikely(!unbooked))
            pace(loop, &done);
    }
    if (unbooked)
        book_iteration(loop, done);
    return error;
}

static int respond(struct loop *loop)
{
    uint64_t start_ns = loop->now_ns;
    bool follows_odd = false;

    for (int64_t index = -(int64_t)loop->plan.lead_in;; index = index_after(loop, index)) {
        int error = await_message(loop, 0);
        uint64_t middle_ns = loop->now_ns;

        if (likely(!error))
            error = loop->ops.post(loop->engine);
        if (unlikely(error))
            return error == -ECANCELED ? 0 : error;
        struct loop_record turn = {index, start_ns, middle_ns, read_clock(loop),
                                   .type = LOOP_ITERATION};

        turn.flags = flags_of(loop, &turn);
        look_for_trouble(loop, &turn);
        /* In a backlog the turns are short, and a delay does not make them slow. */
        bool is_odd =
            turn.flags & ITERATION_SLOW || turn.end_ns - start_ns < loop->plan.interval_ns / 4 * 3;

        /* A stall around the reply can end one turn and delay the next request. */
        if (unlikely(turn.flags || is_odd || follows_odd)) {
            if (loop->ops.arrival_ns)
                note_arrival(loop, start_ns, middle_ns);
            loop_ring_push(&loop->memory->ring, &turn);
        }
        follows_odd = is_odd;
        start_ns = turn.end_ns;
        error = loop->ops.shadow ? loop->ops.shadow(loop->engine) : 0;
        if (unlikely(error))
            return error;
    }
}

/* The far end of a one-sided operation, which its device answers. */
static int stand_by(struct loop *loop)
{
    uint64_t reported_ns = 0;

    loop->sleeps |= !loop->plan.watches_cpu;
    while (!RELAXED(loop->memory->stop)) {
        int error = loop->ops.poll(loop->engine);

        if (error < 0)
            return error;
        if (!loop->plan.watches_cpu)
            clock_sleep_ns(NAP_NS);
        if (read_clock(loop) - reported_ns > PROGRESS_PERIOD_NS) {
            reported_ns = loop->now_ns;
            loop_ring_push(&loop->memory->ring,
                           &(struct loop_record){.type = LOOP_PROGRESS, .end_ns = reported_ns});
        }
    }
    return 0;
}

static int spin(struct loop *loop)
{
    for (int64_t index = -(int64_t)loop->plan.lead_in; goes_on(loop, index);
         index = index_after(loop, index)) {
        uint64_t start_ns = loop->now_ns;
        uint64_t end_ns = advance_to(loop, fine_clock_read(&loop->clock));

        book_iteration(
            loop, (struct loop_record){index, start_ns, start_ns, end_ns, .type = LOOP_ITERATION});
    }
    return 0;
}

/* Returns whether the instant has come; if not, the loop is to end. */
static bool sleep_until(struct loop *loop, uint64_t due_ns)
{
    while (loop->now_ns < due_ns && loop->now_ns < loop->end_ns && !RELAXED(loop->memory->stop)) {
        const struct timespec until = clock_timespec(MIN(due_ns, loop->now_ns + 5 * NAP_NS));

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        loop->now_ns = clock_now_ns();
    }
    return loop->now_ns >= due_ns;
}

/* As in cyclictest, the periods that a late wake-up has passed are left out. */
static int tick(struct loop *loop)
{
    uint64_t due_ns = loop->now_ns;

    loop->sleeps = true;
    for (int64_t index = -(int64_t)loop->plan.lead_in; goes_on(loop, index);
         index = index_after(loop, index)) {
        uint64_t interval_ns =
            MAX(index < 0 ? MIN(loop->plan.interval_ns, LOOP_SLEEPING_INTERVAL_NS)
                          : loop->plan.interval_ns,
                1);

        due_ns += ((loop->now_ns - due_ns) / interval_ns + 1) * interval_ns;
        if (!sleep_until(loop, due_ns))
            break;
        book_iteration(loop, (struct loop_record){index, due_ns, due_ns, loop->now_ns,
                                                  .type = LOOP_ITERATION});
    }
    return 0;
}

void loop_set_limits(struct loop_memory *memory, const struct loop_limits *limits)
{
    memory->slow_ns = limits->slow_ns;
    memory->gap_floor_ns = limits->gap_floor_ns;
    memory->reference_mask = limits->reference_mask;
}

void loop_reset(struct loop_memory *memory)
{
    memset(&memory->histogram, 0, sizeof(memory->histogram));
    memset(memory->poll_ns, 0, sizeof(memory->poll_ns));
}

int loop_run(const struct loop_options *options, const struct loop_plan *plan)
{
    const struct engine_info *info = &options->engine->info;
    struct loop loop = {
        .ops = *options->ops,
        .engine = options->engine,
        .memory = options->memory,
        .plan = *plan,
        .clock = options->clock,
        .samples = options->samples,
        .sample_limit = options->samples ? options->sample_limit : 0,
        .end_ns = UINT64_MAX,
        .sleeps = info->flags & SERIES_SLEEPS,
        .now_ns = clock_now_ns(),
    };
    int error = 0;

    if (!plan->iterations || plan->iterations > INT64_MAX)
        loop.plan.iterations = INT64_MAX;
    if (info->shape == SHAPE_SPIN)
        error = spin(&loop);
    else if (info->shape == SHAPE_MARKED)
        error = tick(&loop);
    else if (options->role == ROLE_INITIATOR)
        error = initiate(&loop);
    else
        error = info->shape == SHAPE_ONE_SIDED ? stand_by(&loop) : respond(&loop);
    options->memory->ended_ns = loop.now_ns;
    loop_ring_flush(&options->memory->ring);
    return error;
}
