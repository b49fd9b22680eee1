/*
 * inject KIND [SETTING=VALUE]...   prints "ready", then "window START END" for each disturbance
 * inject now                       prints CLOCK_MONOTONIC
 */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "inject.h"

static const struct injector *const injectors[] = {
    &inject_hog,        &inject_stop,       &inject_freeze,    &inject_migration,
    &inject_witness,    &inject_slow_write, &inject_timer,     &inject_steered_softirq,
    &inject_ipi,        &inject_serial,     &inject_slow_send, &inject_interrupts_off,
    &inject_slow_print,
};

static bool parse_number(struct injection *injection, const char *key, const char *value)
{
    const struct {
        const char *key;
        uint64_t *field;
    } numbers[] = {
        {"cpu", &injection->cpu},        {"victim_cpu", &injection->victim_cpu},
        {"victim", &injection->victim},  {"priority", &injection->priority},
        {"count", &injection->count},    {"period", &injection->period_ns},
        {"delay", &injection->delay_ns}, {"length", &injection->length_ns},
        {"size", &injection->size},      {"shift", (uint64_t *)&injection->shift_ns},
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

static void parse_setting(struct injection *injection, char *word)
{
    const char *key = strsep(&word, "=");
    if (!word)
        errx(2, "%s has no value", key);
    if (strcmp(key, "name") == 0)
        injection->name = word;
    else if (strcmp(key, "path") == 0)
        injection->path = word;
    else if (strcmp(key, "text") == 0)
        injection->text = word;
    else if (strcmp(key, "tracepoint") == 0)
        injection->tracepoint = word;
    else if (!parse_number(injection, key, word))
        errx(2, "bad setting %s=%s", key, word);
}

static const struct injector *find_injector(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
        if (strcmp(name, injectors[i]->name) == 0)
            return injectors[i];
    errx(2, "unknown kind %s", name);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: inject now | inject KIND [SETTING=VALUE]...");
    if (strcmp(argv[1], "now") == 0)
        return printf("%" PRIu64 "\n", clock_now_ns()) < 0;

    const struct injector *injector = find_injector(argv[1]);
    struct injection injection = {
        .name = "injector", .priority = INJECT_PRIORITY, .period_ns = NS_PER_SECOND};
    for (int i = 2; i < argc; i++)
        parse_setting(&injection, argv[i]);
    inject_must(mlockall(MCL_CURRENT), "mlockall");
    inject_run(injector, &injection);
    return 0;
}
