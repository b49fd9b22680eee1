/* A thread's wait for work, among its other waits. */
#include "sources/event_loop/work_waits.h"

#include <stdlib.h>
#include <sys/syscall.h>

#include "unit.h"

#define STACK_TOP 0x7ff000000000ULL

static struct work_waits waits;
static struct chosen_calls chosen;

/* Sleeps so many bytes down the stack. Gives whether that was the wait for work. */
static bool sleep_in(int number, uint64_t depth, enum call_object object, uint64_t ns)
{
    static uint64_t now_ns = 1;
    struct wait_call call = {WAIT_CALL_SLEEPS, now_ns, .stack_pointer = STACK_TOP - depth,
                             .object = object, .number = number};
    const struct wait_site *site = work_waits_note(&waits, &call, &chosen);
    bool is_for_work = site && work_waits_include(&waits, site, &chosen);

    call.step = WAIT_CALL_RETURNS;
    call.ready_ns = now_ns += ns;
    work_waits_note(&waits, &call, &chosen);
    return is_for_work;
}

START_TEST(waits_inside_a_request_are_never_for_work)
{
    static const int inner[] = {SYS_futex, SYS_clock_nanosleep, SYS_epoll_pwait, SYS_read};

    for (unsigned round = 0; round < 100; round++) {
        unsigned seed = round;

        waits = (struct work_waits){0};
        for (int turn = 0; turn < 100; turn++) {
            bool is_right = sleep_in(SYS_epoll_pwait, 0, 0, 1000);

            /* They last far longer, and some come from more places than there is room for. */
            for (int left = turn < 3 ? 0 : rand_r(&seed) % 3; left; left--) {
                int number = inner[rand_r(&seed) % 4];

                is_right &= !sleep_in(number, 1024ULL * (1 + rand_r(&seed) % 8), 0, 1000000);
            }
            if (!is_right)
                ck_abort_msg("seed %u, turn %d", round, turn);
        }
    }
}

START_TEST(a_wait_for_clients_wins_over_a_more_frequent_one)
{
    waits = (struct work_waits){0};
    for (int turn = 0; turn < 5; turn++) {
        ck_assert(sleep_in(SYS_recvfrom, 4096, OBJECT_CLIENTS, 1000));
        for (int query = 0; query < 100; query++)
            ck_assert(!sleep_in(SYS_ppoll, 0, OBJECT_SERVER, 1000));
    }
}

START_TEST(the_user_has_the_last_word)
{
    waits = (struct work_waits){0};
    chosen = (struct chosen_calls){{SYS_futex}, 1};
    for (int turn = 0; turn < 5; turn++) {
        ck_assert(!sleep_in(SYS_epoll_pwait, 0, OBJECT_CLIENTS, 1000));
        ck_assert(sleep_in(SYS_futex, 4096, 0, 1000));
    }
    chosen.count = 0;
}

UNIT_SUITE(work_waits, waits_inside_a_request_are_never_for_work,
           a_wait_for_clients_wins_over_a_more_frequent_one, the_user_has_the_last_word)
