#include "preload/mpi/timing.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fine_clock.h"
#include "preload/mpi/usual.h"

#define SITE_SLOTS (2 * MPI_MAX_SITES)
#define STRETCH_SLOTS 16384
#define REFERENCE_PERIOD_NS 50000000
#define FIRST_REFERENCES 4
/* A rank that has polled so often, so quickly, only waits. A pause is then not its own work. */
#define SPINNING_POLLS 16
#define SPINNING_GAP_NS 5000
#define MOST_MEETINGS 32 /* of one long call */

/* From one site to the next. */
struct stretch {
    uint32_t key;
    uint64_t next_reference_ns;
    struct usual usual;
};

struct site {
    struct site_key key;
    struct stretch *last_stretch; /* that began here */
    struct usual usual[2]; /* the first call after real work takes up the ranks' differences */
};

struct mpi_region *region;

static struct site sites[MPI_MAX_SITES]; /* 0 is MPI_Init, and every site without room */
static uint16_t site_slots[SITE_SLOTS];
static struct stretch stretches[STRETCH_SLOTS];
static size_t stretch_count;
static __thread uint32_t own_tid;

static struct {
    struct fine_clock clock;
    uint64_t losses; /* long stretches and calls so far */
    /* Of the last stretch of real work: by how much it was short, and how long it may be untold. */
    uint64_t early_ns;
    uint64_t margin_ns;
    uint16_t site;
    bool has_worked;       /* since the last timed call */
    uint64_t failed_polls; /* in a row; the wait that they make is still open */
    uint64_t polled_ns;
} rank;

static inline uint64_t now_ns(void)
{
    uint64_t ns = fine_clock_read(&rank.clock);

    return MAX(ns, region->state.since_ns);
}

static inline uint64_t floor_ns(void)
{
    return __atomic_load_n(&region->floor_ns, __ATOMIC_RELAXED);
}

/* Narrower than that of a call, so that the rank behind a long call has told of its stretch. */
static inline uint64_t stretch_limit_ns(const struct usual *usual)
{
    return usual->median_ns + MAX(MAX(usual->median_ns / 64, 3 * usual->spread_ns), floor_ns() / 2);
}

static inline uint64_t call_limit_ns(const struct usual *usual)
{
    return usual->median_ns + MAX(MAX(usual->median_ns / 4, 8 * usual->spread_ns), floor_ns());
}

static __attribute__((noinline)) void write_step(struct mpi_step step)
{
    uint64_t waiting = region->head - __atomic_load_n(&region->tail, __ATOMIC_ACQUIRE);

    if (waiting >= (step.type == MPI_STEP_REFERENCE ? MPI_RING_STEPS / 2 : MPI_RING_STEPS)) {
        region->dropped += step.type != MPI_STEP_REFERENCE;
        return;
    }
    step.tid = own_tid;
    step.site = rank.site;
    region->steps[region->head % MPI_RING_STEPS] = step;
    __atomic_store_n(&region->head, region->head + 1, __ATOMIC_RELEASE);
}

static __attribute__((noinline)) uint16_t add_site(const struct site_key *key)
{
    uint32_t number = region->site_count;

    if (number == MPI_MAX_SITES)
        return 0;
    struct mpi_site *shared = &region->sites[number];

    sites[number].key = *key;
    shared->address = (uintptr_t)key->caller;
    shared->call = key->call;
    shared->awaited_call = key->awaited_call;
    shared->size_class = key->size_class;
    shared->member_count = key->member_count;
    shared->is_timed = key->is_timed;
    __atomic_store_n(&region->site_count, number + 1, __ATOMIC_RELEASE);
    return (uint16_t)number;
}

static inline uint16_t find_site(const struct site_key *key)
{
    size_t slot = mix((uintptr_t)key->caller + ((uint64_t)key->size_class << 48)) % SITE_SLOTS;

    for (; site_slots[slot]; slot = (slot + 1) % SITE_SLOTS) {
        const struct site_key *known = &sites[site_slots[slot]].key;

        if (known->caller == key->caller && known->call == key->call &&
            known->awaited_call == key->awaited_call && known->size_class == key->size_class &&
            known->member_count == key->member_count)
            return site_slots[slot];
    }
    return site_slots[slot] = add_site(key);
}

static inline struct stretch *find_stretch(uint16_t from, uint16_t to)
{
    static struct stretch others;
    uint32_t key = 1U << 31 | (uint32_t)from << 16 | to;
    struct stretch *last = sites[from].last_stretch;

    if (last && last->key == key)
        return last;
    size_t slot = mix(key) % STRETCH_SLOTS;

    while (stretches[slot].key != key && stretches[slot].key)
        slot = (slot + 1) % STRETCH_SLOTS;
    if (!stretches[slot].key && stretch_count >= STRETCH_SLOTS / 2)
        return &others;
    stretch_count += !stretches[slot].key;
    stretches[slot].key = key;
    return sites[from].last_stretch = &stretches[slot];
}

static inline void note_normal(uint64_t ns)
{
    if (ns > region->longest_usual_ns)
        region->longest_usual_ns = ns;
}

static inline void end_stretch(uint16_t from, uint64_t start_ns, uint64_t end_ns, uint32_t flags)
{
    struct stretch *stretch = find_stretch(from, rank.site);
    uint64_t usual_ns = stretch->usual.median_ns;
    uint64_t ns = end_ns - start_ns;
    uint64_t limit_ns = stretch_limit_ns(&stretch->usual);
    bool is_long = ns > limit_ns;

    if (is_long || (end_ns >= stretch->next_reference_ns && ns > floor_ns() / 2)) {
        write_step((struct mpi_step){start_ns, end_ns, usual_ns, .meeting.flags = flags,
                                     .site_before = from,
                                     .type = is_long ? MPI_STEP_STRETCH : MPI_STEP_REFERENCE});
        if (!is_long && stretch->usual.taken > FIRST_REFERENCES)
            stretch->next_reference_ns = end_ns + REFERENCE_PERIOD_NS;
    }
    if (!is_long)
        note_normal(ns);
    rank.losses += is_long;
    if (usual_ns > floor_ns()) {
        rank.has_worked = true;
        rank.early_ns = usual_ns - MIN(ns, usual_ns);
        rank.margin_ns = SATURATING_SUB(limit_ns - usual_ns, floor_ns() / 2);
    }
    usual_add(&stretch->usual, ns, is_long);
}

static inline void begin_stretch(uint64_t start_ns)
{
    const struct stretch *likely = sites[rank.site].last_stretch;

    region->state.since_ns = start_ns;
    region->state.is_in_call = false;
    region->state.overdue_ns = start_ns + (likely ? stretch_limit_ns(&likely->usual) : floor_ns());
}

void timing_start(void)
{
    fine_clock_start(&rank.clock);
    region->state.tid = own_tid = (uint32_t)syscall(SYS_gettid);
    add_site(&(struct site_key){.call = MPI_CALL_Init, .awaited_call = MPI_CALL_Init});
    begin_stretch(region->origin_ns = now_ns());
}

static inline void end_call(uint64_t start_ns, uint64_t end_ns, const struct meeting *meetings,
                            size_t count)
{
    struct mpi_site *shared = &region->sites[rank.site];
    struct usual *usual = &sites[rank.site].usual[rank.has_worked];
    uint64_t ns = end_ns - start_ns;
    /* A rank that came early waits for its own sake, and the others' work varies as its own does.
     */
    bool is_long = ns > call_limit_ns(usual) + rank.early_ns + rank.margin_ns;

    for (size_t i = 0; is_long && i < MAX(MIN(count, MOST_MEETINGS), 1); i++) {
        struct meeting meeting = count ? meetings[i] : (struct meeting){.named.peer = MPI_NO_RANK};

        meeting.named.flags |= usual->taken ? 0 : MPI_STEP_FIRST;
        write_step((struct mpi_step){start_ns, end_ns, usual->median_ns + rank.early_ns,
                                     meeting.named, meeting.members,
                                     .type = i ? MPI_STEP_ALSO : MPI_STEP_CALL});
    }
    if (!is_long)
        note_normal(ns);
    rank.losses += is_long;
    rank.early_ns -= MIN(rank.early_ns, SATURATING_SUB(ns, usual->median_ns));
    usual_add(usual, ns, is_long);
    shared->usual_sum_ns += usual->median_ns;
    rank.has_worked = false;
    shared->min_ns = shared->count++ ? MIN(shared->min_ns, ns) : ns;
    shared->max_ns = MAX(shared->max_ns, ns);
    shared->buckets[mpi_bucket_of(ns)]++;
}

static inline void enter_at(const struct site_key *key, uint64_t entered_ns, bool may_fail)
{
    uint16_t from = rank.site;
    uint32_t flags = rank.failed_polls && may_fail ? MPI_STEP_POLLED : 0;

    if (!own_tid)
        own_tid = (uint32_t)syscall(SYS_gettid);
    if (rank.failed_polls) {
        end_call(region->state.since_ns, rank.polled_ns, NULL, 0);
        begin_stretch(rank.polled_ns);
        rank.failed_polls = 0;
    }
    rank.site = find_site(key);
    end_stretch(from, region->state.since_ns, MAX(entered_ns, region->state.since_ns), flags);
    region->state.since_ns = entered_ns;
    region->state.site = rank.site;
    region->state.tid = own_tid;
    if (!rank.site && key->is_timed)
        __atomic_fetch_add(&region->untimed, 1, __ATOMIC_RELAXED);
}

void timing_enter(const struct site_key *key)
{
    enter_at(key, now_ns(), false);
}

void timing_enter_wait(const struct site_key *key, const struct meeting *meeting, bool may_fail)
{
    uint64_t entered_ns = now_ns();
    bool is_spinning = rank.failed_polls >= SPINNING_POLLS;

    if (!may_fail || !rank.failed_polls ||
        (!is_spinning && entered_ns > rank.polled_ns + SPINNING_GAP_NS))
        enter_at(key, entered_ns, may_fail);
    if (may_fail && rank.failed_polls < SPINNING_POLLS)
        return;
    region->state.overdue_ns = 0;
    region->state.meeting = meeting->named;
    region->state.members = meeting->members;
    region->state.is_in_call = true;
}

void timing_fail_poll(void)
{
    rank.failed_polls++;
    rank.polled_ns = now_ns();
}

void timing_leave(const struct meeting *meetings, size_t count)
{
    bool is_timed = sites[rank.site].key.is_timed;
    uint64_t start_ns = region->state.since_ns;
    uint64_t end_ns = is_timed ? now_ns() : start_ns;

    for (const struct meeting *meeting = meetings; meeting < meetings + count; meeting++) {
        if (!meeting->channel || meeting->channel->told_losses == rank.losses)
            continue;
        meeting->channel->told_losses = rank.losses;
        write_step((struct mpi_step){start_ns, end_ns, 0, meeting->named, meeting->members,
                                     .type = MPI_STEP_ARRIVAL});
    }
    if (is_timed)
        end_call(start_ns, end_ns, meetings, count);
    rank.failed_polls = 0;
    begin_stretch(end_ns);
}
