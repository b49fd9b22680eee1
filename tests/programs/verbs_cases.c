/*
 * verbs_cases classic|extended CASE: posts work requests in known numbers and with planted
 * delays. It fails if a call gives what it should not, and prints what it has timed itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "verbs_link.h"

#define MS 1000000ULL
#define READS 201
#define CHAINS 20
#define CHAIN 8
#define THREADS 3
#define PER_THREAD 300
#define COST_ROUNDS 10000
#define COST_CALLS 64
#define SIGNALLED IBV_SEND_SIGNALED

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void check(bool holds, const char *what)
{
    if (!holds)
        errx(1, "wrong: %s", what);
}

static void post_one(enum ibv_wr_opcode opcode, uint64_t id, unsigned flags)
{
    struct ibv_send_wr request = request_of(opcode, id, flags);

    check(!post(&request), "the post call's result");
}

/* Returns the start of the last poll that found nothing, or 0. */
static uint64_t await(uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc wc;
    uint64_t empty_ns = 0;

    for (uint64_t before_ns = now_ns(); !poll_once(&wc); before_ns = now_ns())
        empty_ns = before_ns;
    check(wc.wr_id == id && wc.status == status, "the completion");
    return empty_ns;
}

static int by_value(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Returns the median. */
static uint64_t read_often(void)
{
    uint64_t ns[READS];

    for (uint64_t i = 0; i < READS; i++) {
        uint64_t start_ns = now_ns();

        errno = EDOM;
        post_one(IBV_WR_RDMA_READ, ~i, SIGNALLED);
        await(~i, IBV_WC_SUCCESS);
        check(errno == EDOM || (is_extended && errno == ENOENT), "errno"); /* rxe sets that */
        ns[i] = now_ns() - start_ns;
    }
    qsort(ns, READS, sizeof(*ns), by_value);
    return ns[READS / 2];
}

/* All have one id, and only the last is signalled. */
static void write_chain(void)
{
    struct ibv_send_wr chain[CHAIN];

    for (int i = 0; i < CHAIN; i++) {
        chain[i] = request_of(IBV_WR_RDMA_WRITE, 7, i == CHAIN - 1 ? SIGNALLED : 0);
        chain[i].next = i == CHAIN - 1 ? NULL : &chain[i + 1];
    }
    check(!post(chain), "the chain's result");
    await(7, IBV_WC_SUCCESS);
}

static void count(void)
{
    printf("{\"qp\": %u, \"median_ns\": %lu}\n", qp->qp_num, read_often());
    for (int i = 0; i < CHAINS; i++)
        write_chain();
}

/* The stand-in device makes the next request's completion that late. */
static void delay_next(uint64_t ns)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s/state-0", getenv("STANDIN_FABRIC"));
    int file = open(path, O_WRONLY | O_CLOEXEC);

    check(write(file, &ns, sizeof(ns)) == sizeof(ns), "the stand-in's state");
    close(file);
}

/* Time off the CPU does not count. */
static void compute(uint64_t ns)
{
    for (uint64_t spent_ns = 0, last_ns = now_ns(); spent_ns < ns;) {
        uint64_t next_ns = now_ns();

        spent_ns += next_ns - last_ns < 1000 ? next_ns - last_ns : 0;
        last_ns = next_ns;
    }
}

static void plant(const char *name, uint64_t fabric_ns, uint64_t compute_ns, uint64_t sleep_ns)
{
    delay_next(fabric_ns);
    uint64_t before_ns = now_ns();

    post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
    uint64_t posted_ns = now_ns();

    compute(compute_ns);
    if (sleep_ns)
        usleep(sleep_ns / 1000);
    uint64_t empty_ns = await(1, IBV_WC_SUCCESS);

    printf("{\"name\": \"%s\", \"from_ns\": %lu, \"to_ns\": %lu, \"under_way_ns\": %lu}\n", name,
           before_ns, posted_ns, empty_ns ? empty_ns - posted_ns : 0);
}

static void plant_all(void)
{
    for (int i = 0; i < 3; i++) {
        read_often();
        plant("computes", 0, 10 * MS, 0);
        plant("sleeps", 0, 0, 10 * MS);
        plant("fabric", 30 * MS, 2 * MS, 5 * MS);
    }
}

/* The device refuses the third of a chain, and then all that a full queue has no room for. */
static void refuse(void)
{
    struct ibv_send_wr chain[4];
    struct ibv_send_wr *refused = NULL;

    for (int i = 0; i < 4; i++) {
        chain[i] = request_of(IBV_WR_RDMA_READ, 1, SIGNALLED);
        chain[i].next = i == 3 ? NULL : &chain[i + 1];
    }
    chain[2].num_sge = 99;
    check(ibv_post_send(qp, chain, &refused) == EINVAL && refused == &chain[2], "the refusal");
    for (int i = 2; i < DEPTH; i++)
        post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
    for (int i = 0; i < 10 * DEPTH; i++)
        check(post(&chain[3]) == ENOMEM, "the full queue");
    for (int i = 0; i < DEPTH; i++)
        await(1, IBV_WC_SUCCESS);
}

/* One write fails, one is flushed, and two have no completion when the queue pair is destroyed. */
static void fail(void)
{
    struct ibv_send_wr request = request_of(IBV_WR_RDMA_WRITE, 1, SIGNALLED);

    read_often();
    request.wr.rdma.remote_addr += BUFFER_BYTES;
    check(!post(&request), "the bad write's post");
    await(1, IBV_WC_REM_ACCESS_ERR);
    post_one(IBV_WR_RDMA_WRITE, 2, SIGNALLED);
    await(2, IBV_WC_WR_FLUSH_ERR);
    post_one(IBV_WR_RDMA_WRITE, 3, 0);
    post_one(IBV_WR_RDMA_WRITE, 4, 0);
    check(!CALL(ibv_destroy_qp)(qp) && !CALL(ibv_destroy_cq)(cq), "the destroy calls");
}

static void leave(void)
{
    read_often();
    delay_next(1000000 * MS);
    post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
    for (uint64_t until_ns = now_ns() + 20 * MS, before_ns = 0; before_ns < until_ns;) {
        before_ns = now_ns();
        check(!poll_once(&(struct ibv_wc){0}), "the empty poll");
    }
}

static void hang(void)
{
    leave();
    puts("hanging");
    fflush(stdout);
    pause();
}

static void die_asleep(void)
{
    read_often();
    post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
    usleep(600000);
    _exit(0);
}

/* The child uses its parent's queue pair, and then one of its own. */
static void fork_child(void)
{
    int status = 0;

    read_often();
    if (fork()) {
        check(wait(&status) > 0 && !status, "the child's status");
        return;
    }
    read_often();
    make_pair(qp->pd);
    read_often();
}

static void await_events(void)
{
    for (int i = 0; i < 20; i++) {
        ibv_req_notify_cq(cq, 0);
        post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
        if (i == 10)
            usleep(20000);
        CALL(ibv_get_cq_event)(channel, &(struct ibv_cq *){0}, &(void *){0});
        await(1, IBV_WC_SUCCESS);
    }
}

static void *post_and_poll(void *completed)
{
    struct ibv_wc wc;

    for (int i = 0; i < PER_THREAD; i++) {
        post_one(IBV_WR_RDMA_WRITE, 5, 0);
        post_one(IBV_WR_RDMA_WRITE, 5, SIGNALLED);
        while (!poll_once(&wc))
            sched_yield();
        __atomic_fetch_add((int *)completed, wc.status == IBV_WC_SUCCESS, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void share(void)
{
    pthread_t threads[THREADS];
    int completed = 0;

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, post_and_poll, &completed);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    check(completed == THREADS * PER_THREAD, "the threads' completions");
}

static void bypass(void)
{
    int (*take_queues)(void *, uint64_t) = need(dlsym(library, "mlx5dv_init_obj"), "dlsym");

    check(!take_queues(NULL, 1), "direct access");
}

static void idle(void)
{
}

/* The median of many rounds, in ns a call. */
static void cost(void)
{
    static const char *const names[] = {"post", "poll that finds one", "empty poll"};
    static uint64_t ns[3][COST_ROUNDS];
    struct ibv_wc wc;

    for (int round = 0; round < COST_ROUNDS * 3; round++) {
        uint64_t start_ns = now_ns();

        for (int i = 0; i < COST_CALLS; i++) {
            if (round % 3)
                poll_once(&wc);
            else
                post_one(IBV_WR_RDMA_READ, 1, SIGNALLED);
        }
        ns[round % 3][round / 3] = now_ns() - start_ns;
        compute(3000);
    }
    for (int i = 0; i < 3; i++) {
        qsort(ns[i], COST_ROUNDS, sizeof(**ns), by_value);
        uint64_t median_ns = ns[i][COST_ROUNDS / 2];

        printf("%s\"%s\": %.1f%s", i ? ", " : "{", names[i], (double)median_ns / COST_CALLS,
               i == 2 ? "}\n" : "");
    }
}

/* The C library's answers depend on who asks, and a library that is not loaded is not there. */
static void check_lookups(void)
{
    void *preloaded = dlsym(RTLD_DEFAULT, "dlvsym");

    check(preloaded && dlsym(RTLD_NEXT, "dlvsym") == preloaded, "RTLD_NEXT");
    check(!dlsym(RTLD_DEFAULT, "ibv_open_device") && dlerror(), "a lookup before dlopen");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"count", count},     {"plant", plant_all}, {"refuse", refuse},
                 {"fail", fail},       {"leave", leave},     {"hang", hang},
                 {"fork", fork_child}, {"share", share},     {"events", await_events},
                 {"bypass", bypass},   {"idle", idle},       {"cost", cost},
                 {"die", die_asleep}};

    check_lookups();
    for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(*cases); i++) {
        if (strcmp(argv[2], cases[i].name) != 0)
            continue;
        is_extended = !strcmp(argv[1], "extended");
        open_link(cases[i].run == await_events);
        cases[i].run();
        return 0;
    }
    errx(2, "usage: verbs_cases classic|extended CASE");
}
