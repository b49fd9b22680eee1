#include "sources/spans/syscall_queues.h"

#include "base/macros.h"
#include "base/random.h"
#include "unit.h"

#define QUEUE_SIZE 2048
#define CALLS 200000

/* One CPU. Call number N ends at time N, and goes to the ring if it is a wait or
 * its queue is full. */
static struct rig {
    struct syscall_queues queues;
    struct cpu_front front;
    struct syscall_cursor cursor;
    struct record_head entries[QUEUE_SIZE];
    uint64_t ring[CALLS];
    size_t ring_head;
    uint64_t made;
    uint64_t seen;
    uint64_t dice;
} rig;

static void make_calls(uint64_t count)
{
    for (; count > 0 && rig.made < CALLS; count--) {
        if (rig.front.syscalls.head < rig.front.syscalls.limit && rig.made % 100)
            rig.entries[rig.front.syscalls.head++ % QUEUE_SIZE].end_ns = ++rig.made;
        else
            rig.ring[rig.ring_head++] = ++rig.made;
    }
}

/* The CPU goes on while the reader works, at nearly the reader's pace. */
static int see(UNUSED void *context, const struct record_head *syscall)
{
    if (syscall->end_ns != ++rig.seen)
        ck_abort_msg("call %llu came in place %llu", syscall->end_ns, (unsigned long long)rig.seen);
    make_calls(random_mix(++rig.dice) % 10 != 0);
    return 0;
}

START_TEST(calls_stay_in_order_when_the_queue_overflows)
{
    size_t ring_tail = 0;

    rig.front.syscalls.limit = QUEUE_SIZE;
    rig.queues = (struct syscall_queues){.cpu_count = 1,
                                         .size = QUEUE_SIZE,
                                         .fronts = {(char *)&rig.front, sizeof(rig.front), 1},
                                         .entries = rig.entries,
                                         .cursors = &rig.cursor};
    while (rig.seen < CALLS) {
        make_calls(random_mix(++rig.dice) % (2ULL * QUEUE_SIZE));
        syscall_queues_look(&rig.queues);
        for (; ring_tail < rig.ring_head; ring_tail++) {
            ck_assert_int_eq(syscall_queues_take(&rig.queues, 0, rig.ring[ring_tail], see, NULL),
                             0);
            see(NULL, &(struct record_head){.end_ns = rig.ring[ring_tail]});
        }
        ck_assert_int_eq(syscall_queues_empty(&rig.queues, see, NULL), 0);
    }
    ck_assert_uint_gt(rig.ring_head, CALLS / 10);
    ck_assert_uint_gt(rig.front.syscalls.head, CALLS / 3);
}
END_TEST

UNIT_SUITE(syscall_queues, calls_stay_in_order_when_the_queue_overflows)
