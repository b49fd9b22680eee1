/* hot_spots MODE AMOUNT [FILE...]: code whose profile is known. The table in main has the modes. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "split_work.h"

#define SEPARATE __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")
#define PAGE 4096
#define TABLE_PAGES 1024
#define TWELVE(statement)                                                                          \
    statement statement statement statement statement statement statement statement statement      \
        statement statement statement

#if defined(__x86_64__)
#define PAUSE "pause"
#define FENCE "mfence"
#define COUNT_DOWN "1: dec %rdi\njnz 1b\nret\n"
#else
#define PAUSE "yield"
#define FENCE "dmb sy"
#define COUNT_DOWN "1: subs x0, x0, 1\nb.ne 1b\nret\n"
#endif

volatile long watched;
volatile long inputs[3];
volatile char table[TABLE_PAGES * PAGE] __attribute__((aligned(PAGE)));
static char **files;

/* The loop lies past the end of the symbol before it. */
void short_symbol(long turns);
__asm__(".text\n.globl short_symbol\n.type short_symbol, %function\nshort_symbol: nop\n"
        ".size short_symbol, . - short_symbol\n" COUNT_DOWN);

SEPARATE static void innermost(long ms)
{
    burn((uint64_t)ms * 1000);
}

SEPARATE static void middle(long ms)
{
    innermost(ms);
    NO_TAIL_CALL();
}

SEPARATE static void outermost(long ms)
{
    middle(ms);
    NO_TAIL_CALL();
}

static long handler_ms;

SEPARATE static void handler(int number)
{
    (void)number;
    innermost(handler_ms);
    NO_TAIL_CALL();
}

SEPARATE static void in_signal(long ms)
{
    handler_ms = ms;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

SEPARATE static void spin_wait(long turns)
{
    while (turns--)
        __asm__ volatile(PAUSE);
}

/* 3 loads, 12 stores, a fence and 12 more stores. */
SEPARATE static void fenced_stores(long turns)
{
    while (turns--) {
        long sum = inputs[0] + inputs[1] + inputs[2];

        TWELVE(watched = sum;)
        __asm__ volatile(FENCE);
        TWELVE(watched = sum;)
    }
}

/* Each turn, four instructions fault on a page each. */
SEPARATE static void touch_table(long pages)
{
    for (volatile char *page = table; page < table + pages * PAGE; page += 4 * PAGE) {
        page[0] = 1;
        page[PAGE] = 1;
        page[2 * PAGE] = 1;
        page[3 * PAGE] = 1;
    }
}

static void fault(long pages)
{
    madvise((char *)table, sizeof(table), MADV_NOHUGEPAGE);
    touch_table(pages < TABLE_PAGES ? pages : TABLE_PAGES);
}

static void read_clock(long turns)
{
    struct timespec now;

    while (turns--)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void call_kernel(long turns)
{
    while (turns--)
        getppid();
}

static void use_heap(long turns)
{
    while (turns--) {
        void *volatile block = malloc(2000 + (size_t)turns % 4096);

        free(block);
    }
}

static void *thread_main(void *ms)
{
    middle(*(long *)ms);
    return NULL;
}

/* Says that it is ready, and starts a thread once the first FILE exists. */
static void threads(long ms)
{
    pthread_t late;

    puts("ready");
    fflush(stdout);
    while (access(files[0], F_OK))
        usleep(1000);
    pthread_create(&late, NULL, thread_main, &ms);
    pthread_join(late, NULL);
}

/* Each FILE in turn, which puts them all at the same address. */
static void plugins(long turns)
{
    for (char **file = files; *file; file++) {
        void *plugin = dlopen(*file, RTLD_NOW);
        void *work = plugin ? dlsym(plugin, "plugin_work") ?: dlsym(plugin, "linked_work") : NULL;

        if (!work)
            exit(1);
        printf("%p\n", work);
        ((void (*)(uint64_t))work)((uint64_t)turns);
        dlclose(plugin);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long amount);
    } modes[] = {
        {"calls", outermost},     {"signal", in_signal}, {"spin", spin_wait},
        {"fence", fenced_stores}, {"fault", fault},      {"clock", read_clock},
        {"kernel", call_kernel},  {"heap", use_heap},    {"unsized", short_symbol},
        {"threads", threads},     {"plugins", plugins},
    };

    files = argv + 3;
    for (size_t i = 0; argc >= 3 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run((long)strtod(argv[2], NULL));
            return 0;
        }
    }
    fputs("usage: hot_spots MODE AMOUNT [FILE...]\n", stderr);
    return 2;
}
