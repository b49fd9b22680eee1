/* Marked programs whose spans are easy to lose: "unfinished_spans CASE". */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whylat/mark.h>

#define THREADS 200
#define CHILDREN 300

static void quick_requests(int count)
{
    for (int i = 0; i < count; i++, usleep(100)) {
        WHYLAT_SCOPE("request");
    }
}

/* 50 spans of 10 ms, and then 15 of 5 ms among 1,500 quick ones. */
static void slow_start(void)
{
    for (int i = 0; i < 1550; i++, usleep(600)) {
        WHYLAT_SCOPE("request");
        if (i < 50 || i % 100 == 0)
            usleep(i < 50 ? 10000 : 5000);
    }
}

/* Until a signal comes. */
static void hang(void)
{
    quick_requests(100);
    WHYLAT_SCOPE("request");
    puts("hanging");
    pause();
}

static void resume(int signal_number)
{
    (void)signal_number;
}

static void hang_then_go_on(void)
{
    signal(SIGUSR2, resume);
    hang();
    puts("resumed");
    pause();
}

/* As in an event loop: later requests of the same name come and go. */
static void hang_overlapped(void)
{
    quick_requests(100);
    struct whylat_span forgotten = whylat_begin("request");

    quick_requests(100);
    puts("hanging");
    pause();
    whylat_end(&forgotten);
}

static void *leave_open(void *nap_us)
{
    whylat_begin("request");
    usleep((useconds_t)(size_t)nap_us);
    return NULL;
}

/* 21 threads end inside a span, the last after 300 ms. Then the process lives on for a while. */
static void abandon(void)
{
    pthread_t thread;

    quick_requests(100);
    for (size_t i = 0; i <= 20; i++) {
        pthread_create(&thread, NULL, leave_open, (void *)(i < 20 ? 0 : 300000UL)); // NOLINT
        pthread_join(thread, NULL);
    }
    usleep(700000);
}

static void exec_inside(void)
{
    quick_requests(100);
    whylat_begin("request");
    execlp("sleep", "sleep", "0.7", NULL);
}

static void wait_until_marks_are_on(void)
{
    for (struct whylat_span span = {0}; !span.start_ns; usleep(10000)) {
        span = whylat_begin("waiting");
        whylat_end(&span);
    }
}

static pthread_barrier_t all_done;

static void *serve(void *unused)
{
    for (int i = 0; i < 3; i++) {
        WHYLAT_SCOPE("request");
        if (i == 2)
            usleep(300000);
    }
    pthread_barrier_wait(&all_done);
    return unused;
}

static void many_threads(void)
{
    pthread_t threads[THREADS];

    wait_until_marks_are_on();
    pthread_barrier_init(&all_done, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* All are alive at once, with two spans each. */
static void many_processes(void)
{
    int gate[2];
    char byte = 0;

    if (pipe(gate))
        return;
    for (int i = 0; i < CHILDREN; i++) {
        if (fork())
            continue;
        close(gate[1]);
        quick_requests(2);
        _exit((int)read(gate[0], &byte, 1));
    }
    usleep(300000);
    close(gate[1]);
    while (wait(NULL) > 0)
        continue;
}

/* One delay of 300 ms, inside three spans. */
static void nested(void)
{
    for (int i = 0; i <= 20; i++) {
        WHYLAT_SCOPE("outer");
        WHYLAT_SCOPE("middle");
        WHYLAT_SCOPE("inner");
        if (i == 20)
            usleep(300000);
    }
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void mostly_idle(void)
{
    pthread_t thread;

    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, idle, NULL);
    puts("spinning");
    for (volatile int spins = 0;; spins = !spins)
        continue;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"slow-start", slow_start},    {"hang", hang_then_go_on}, {"overlapped", hang_overlapped},
        {"abandon", abandon},          {"exec", exec_inside},     {"threads", many_threads},
        {"processes", many_processes}, {"nested", nested},        {"mostly-idle", mostly_idle},
    };

    setlinebuf(stdout);
    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
