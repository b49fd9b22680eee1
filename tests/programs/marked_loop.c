/*
 * A marked loop with injected spikes:  marked_loop CAUSE ITERATIONS [SPIKE_INDEX...]
 * CAUSE is none, fault, block or preempt. With ITERATIONS 0 it runs until it is killed, with a
 * spike every 2,000 iterations. It prints its thread's id, and each spike's index and duration.
 */
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"
#include "whylat/mark.h"

#define WORK_NS 20000
#define SPIKE_NS 20000000
#define FAULTED_BYTES (16 << 20)
#define ENDLESS_PERIOD 2000

static sem_t intruder_turn;
static bool intruder_done;

static void *intrude(void *unused)
{
    prctl(PR_SET_NAME, "intruder");
    while (sem_wait(&intruder_turn) == 0) {
        spin(SPIKE_NS);
        __atomic_store_n(&intruder_done, true, __ATOMIC_RELEASE);
    }
    return unused;
}

/* Both threads share a CPU, so the loop waits for as long as the intruder runs. */
static void start_intruder(void)
{
    cpu_set_t here;
    pthread_t thread;

    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    sem_init(&intruder_turn, 0, 0);
    pthread_create(&thread, NULL, intrude, NULL);
    pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

static void spike(const char *cause, volatile char *fresh)
{
    if (strcmp(cause, "fault") == 0) {
        for (size_t offset = 0; offset < FAULTED_BYTES; offset += 4096)
            fresh[offset] = 1;
    } else if (strcmp(cause, "block") == 0) {
        clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = SPIKE_NS}, NULL);
    } else if (strcmp(cause, "preempt") == 0) {
        sem_post(&intruder_turn);
        while (!__atomic_exchange_n(&intruder_done, false, __ATOMIC_ACQUIRE))
            continue;
    }
}

/* Also the target of --function. */
__attribute__((noinline)) void handle_request(const char *cause, char *fresh)
{
    struct whylat_span span = whylat_begin("request");

    spin(WORK_NS);
    if (fresh)
        spike(cause, fresh);
    whylat_end(&span);
}

static void run_spike(const char *cause, long index)
{
    char *fresh =
        mmap(NULL, FAULTED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(fresh, FAULTED_BYTES, MADV_NOHUGEPAGE);
    uint64_t start_ns = now_ns();
    handle_request(cause, fresh);
    printf("spike %ld %lu\n", index, now_ns() - start_ns);
    munmap(fresh, FAULTED_BYTES);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const char *cause = argv[1];
    long iterations = strtol(argv[2], NULL, 10);
    char **next_spike = argv + 3;

    setlinebuf(stdout);
    if (strcmp(cause, "preempt") == 0)
        start_intruder();
    whylat_init();
    printf("tid %d\n", gettid());
    for (long index = 0; index < iterations || !iterations; index++) {
        bool is_listed = *next_spike && strtol(*next_spike, NULL, 10) == index;

        next_spike += is_listed;
        if (is_listed || (!iterations && index % ENDLESS_PERIOD == ENDLESS_PERIOD - 1))
            run_spike(cause, index);
        else
            handle_request(cause, NULL);
    }
    return 0;
}
