/*
 * inject KIND [SETTING=VALUE]...   prints "ready", then "window START END" for each disturbance
 * inject now                       prints CLOCK_MONOTONIC
 */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
#include "inject.h"

#define MAX_WINDOWS 10000

static const struct injector *const injectors[] = {
    &inject_hog,     &inject_stop,       &inject_freeze,    &inject_migration,
    &inject_witness, &inject_slow_write, &inject_timer,     &inject_softirq,
    &inject_ipi,     &inject_serial,     &inject_slow_send,
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = number;
}

static bool parse_number(struct settings *settings, const char *key, const char *value)
{
    const struct {
        const char *key;
        uint64_t *field;
    } numbers[] = {
        {"cpu", &settings->cpu},        {"victim_cpu", &settings->victim_cpu},
        {"victim", &settings->victim},  {"priority", &settings->priority},
        {"count", &settings->count},    {"period", &settings->period_ns},
        {"delay", &settings->delay_ns}, {"length", &settings->length_ns},
        {"size", &settings->size},      {"shift", (uint64_t *)&settings->shift_ns},
    };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (strcmp(key, numbers[i].key) == 0) {
            char *end;
            *numbers[i].field = strtoll(value, &end, 10);
            return end != value && !*end;
        }
    }
    return false;
}

static void parse_setting(struct settings *settings, char *word)
{
    const char *key = strsep(&word, "=");
    if (!word)
        errx(2, "%s has no value", key);
    if (strcmp(key, "name") == 0)
        settings->name = word;
    else if (strcmp(key, "path") == 0)
        settings->path = word;
    else if (strcmp(key, "text") == 0)
        settings->text = word;
    else if (strcmp(key, "tracepoint") == 0)
        settings->tracepoint = word;
    else if (!parse_number(settings, key, word))
        errx(2, "bad setting %s=%s", key, word);
}

static const struct injector *find_injector(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
        if (strcmp(name, injectors[i]->name) == 0)
            return injectors[i];
    errx(2, "unknown kind %s", name);
}

/*
 * A function of the clock alone, so that injectors strike together without talking to each other.
 * The jitter keeps them from locking on to the scheduler tick.
 */
static uint64_t next_instant(const struct settings *settings)
{
    uint64_t slot = (clock_now_ns() + settings->shift_ns) / settings->period_ns + 1;
    uint64_t jitter = settings->period_ns / 16 + random_mix(slot) % (settings->period_ns / 4);
    return slot * settings->period_ns + jitter + settings->delay_ns - settings->shift_ns;
}

static void become_injector(const struct settings *settings)
{
    pin(0, settings->cpu);
    must(prctl(PR_SET_NAME, settings->name), "name");
    must(prctl(PR_SET_TIMERSLACK, 1), "timer slack");
    struct sched_param param = {.sched_priority = (int)settings->priority};
    if (settings->priority)
        must(sched_setscheduler(0, SCHED_FIFO, &param), "SCHED_FIFO");
    must(mlockall(MCL_CURRENT), "mlockall");
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: inject now | inject KIND [SETTING=VALUE]...");
    if (strcmp(argv[1], "now") == 0)
        return printf("%" PRIu64 "\n", clock_now_ns()) < 0;

    const struct injector *injector = find_injector(argv[1]);
    struct settings settings = {.name = "injector", .priority = 50, .period_ns = NS_PER_SECOND};
    for (int i = 2; i < argc; i++)
        parse_setting(&settings, argv[i]);
    if (injector->prepare)
        injector->prepare(&settings);
    puts("ready");
    fflush(stdout);
    become_injector(&settings);

    static struct window windows[MAX_WINDOWS];
    size_t wanted = settings.count ? MIN(settings.count, MAX_WINDOWS) : MAX_WINDOWS;
    size_t count = 0;
    while (count < wanted && !interrupted)
        windows[count++] = injector->strike(&settings, next_instant(&settings));
    /* Printing and exiting must not lengthen the last disturbance. */
    sleep_until(next_instant(&settings));
    for (size_t i = 0; i < count; i++)
        printf("window %" PRIu64 " %" PRIu64 "\n", windows[i].start_ns, windows[i].end_ns);
    return 0;
}
