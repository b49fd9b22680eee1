/* Awkward ways to use the marks:  marked_cases CASE [ARGUMENT]. The tests know each one's counts.
 */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "whylat/mark.h"

static const char *argument;

static void mark_times(const char *name, int count)
{
    for (int i = 0; i < count; i++) {
        struct whylat_span span = whylat_begin(name);

        whylat_end(&span);
    }
}

static void *work_and_sleep(void *name)
{
    mark_times(name, 99);
    WHYLAT_SCOPE(name);
    usleep(30000);
    return NULL;
}

static void *work(void *name)
{
    mark_times(name, 100);
    return NULL;
}

static void run_threads(int count, void *(*body)(void *))
{
    pthread_t threads[count];

    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, "worker");
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void threads(void)
{
    run_threads(16, work_and_sleep);
}

static void thread_churn(void)
{
    for (int round = 0; round < 100; round++)
        run_threads(4, work);
    printf("%lu\n", whylat_process_v2.used);
}

static void forks(void)
{
    struct whylat_span across = whylat_begin("across");

    mark_times("parent", 10);
    for (int i = 0; i < 40; i++) {
        if (fork() == 0) {
            whylat_end(&across);
            mark_times("child", 10);
            _exit(0);
        }
    }
    for (int status = 0; wait(&status) > 0;)
        assert(status == 0);
    whylat_end(&across);
}

static void nested(void)
{
    for (int i = 0; i < 200; i++) {
        WHYLAT_SCOPE("outer");
        mark_times("inner", 3);
        WHYLAT_SCOPE("last");
        if (i == 150)
            usleep(30000);
    }
}

static void names(void)
{
    char buffer[300];

    for (int i = 0; i < 600; i++) {
        snprintf(buffer, sizeof(buffer), "name %d", i % 300);
        mark_times(buffer, 1);
    }
    memset(buffer, 'x', sizeof(buffer) - 1);
    buffer[sizeof(buffer) - 1] = 0;
    mark_times(buffer, 1);
    mark_times(NULL, 1);
    mark_times("\033[2J\"\xff", 1);
}

static void *end_span(void *span)
{
    whylat_end(span);
    return NULL;
}

static void misuse(void)
{
    struct whylat_span twice = whylat_begin("twice");
    struct whylat_span moved = whylat_begin("moved");
    pthread_t thread;

    whylat_end(&twice);
    whylat_end(&twice);
    pthread_create(&thread, NULL, end_span, &moved);
    pthread_join(thread, NULL);
    whylat_begin("abandoned");
    errno = EDOM;
    mark_times("errno", 1);
    assert(errno == EDOM);
}

static void plugin(void)
{
    int lowest_free = dup(0);

    close(lowest_free);
    for (int load = 0; load < 3; load++) {
        void *library = dlopen(argument, RTLD_NOW | RTLD_LOCAL);

        assert(library);
        ((void (*)(void))dlsym(library, "plugin_work"))();
        dlclose(library);
    }
    assert(dup(0) == lowest_free);
    mark_times("shared", 1);
    if (fork() == 0) /* would run a fork handler that the library left behind */
        _exit(0);
    int status = 1;
    assert(wait(&status) > 0 && status == 0);
}

/* The region's number now belongs to a file of the program's, which must stay untouched. */
static void closed_descriptor(void)
{
    mark_times("before", 5);
    int number = whylat_process_v2.descriptor;
    assert(dup2(open(argument, O_RDWR), number) == number);
    mark_times("after", 7);
    mark_times("before", 5);
}

static void count_traps(void)
{
    struct rusage before;
    struct rusage after;

    mark_times("hot", 100);
    getrusage(RUSAGE_THREAD, &before);
    mark_times("hot", 2000000);
    getrusage(RUSAGE_THREAD, &after);
    printf("%ld\n", after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
}

/* Overwrites the shared memory with noise while the tracer reads it. */
static void scribble(void)
{
    unsigned seed = 1;

    work_and_sleep("sane");
    char *region = whylat_process_v2.chunk;
    uint64_t used = whylat_process_v2.used;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 300; i++)
            region[(uint64_t)rand_r(&seed) % (i % 30 ? used : 512)] = (char)rand_r(&seed);
        usleep(3000);
    }
    assert(ftruncate(whylat_process_v2.descriptor, 0) != 0);
}

/* Prints "on" and "off" as the marks change over, with a child of its own on each "on". */
static void report_state(void)
{
    for (int was_on = -1;; usleep(1000)) {
        struct whylat_span span = whylat_begin("tick");
        int is_on = span.track != NULL;

        whylat_end(&span);
        if (is_on && was_on != 1 && fork() == 0) {
            mark_times("forked", 3);
            _exit(0);
        }
        while (wait(NULL) > 0)
            continue;
        if (is_on != was_on)
            puts(is_on ? "on" : "off");
        was_on = is_on;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"threads", threads},    {"thread-churn", thread_churn},
        {"forks", forks},        {"nested", nested},
        {"names", names},        {"misuse", misuse},
        {"plugin", plugin},      {"closed-descriptor", closed_descriptor},
        {"traps", count_traps},  {"scribble", scribble},
        {"state", report_state},
    };

    setlinebuf(stdout);
    argument = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
