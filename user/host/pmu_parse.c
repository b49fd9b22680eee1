#include "host/pmu_parse.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <string.h>

#include "base/parse.h"
#include "base/text.h"
#include "host/pmu_names.h"
#include "host/pmu_sysfs.h"

#define MODIFIERS "ukhpPGHID"
#define MAX_PRECISE 3
#define TEXT_SIZE 512

static bool is_all_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

/* "ADDR[/LENGTH][:rwx]" */
static int parse_watchpoint(char *text, struct pmu_event *event, struct failure *failure)
{
    char *length_text = strsep(&text, ":");
    const char *access = text ?: "rw";
    const char *address_text = strsep(&length_text, "/");
    bool executes = text_equal(access, "x");
    uint64_t address = 0;
    uint64_t length = 4;

    if (parse_unsigned(address_text, &address) || (!executes && !is_all_of(access, "rw")) ||
        (length_text && parse_unsigned(length_text, &length)))
        return failure_set(failure, -EINVAL,
                           "write a watchpoint as mem:ADDRESS[/LENGTH][:rw|w|x], as in "
                           "mem:0x404040/8:w, not '%s'",
                           event->name);
    while (!length_text && address % length)
        length /= 2;
    if (!executes && (length == 0 || length > 8 || !powerof2(length) || address % length))
        return failure_set(
            failure, -EINVAL,
            "'%s': a watchpoint covers 1, 2, 4 or 8 bytes, at a multiple of its length",
            event->name);
    event->variants[event->variant_count++].attr = (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .bp_addr = address,
        .bp_len = executes ? sizeof(long) : length,
        .bp_type = executes ? HW_BREAKPOINT_X
                            : (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                                  (strchr(access, 'w') ? HW_BREAKPOINT_W : 0),
    };
    return 0;
}

/* A generic or raw event goes to every type of core. */
static int spread(const struct core_pmus *cores, const struct perf_event_attr *attr,
                  struct pmu_event *event, struct failure *failure)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

    if (cores->count < 2 || (!is_generic && attr->type != PERF_TYPE_RAW)) {
        event->variants[event->variant_count++].attr = *attr;
        return 0;
    }
    for (size_t i = 0; i < cores->count; i++) {
        struct perf_event_attr *variant = &event->variants[i].attr;
        int error = pmu_add_variant(&cores->list[i], "", event, failure);
        uint64_t pmu_type = variant->type;

        if (error)
            return error;
        *variant = *attr;
        if (is_generic)
            variant->config |= pmu_type << PERF_PMU_TYPE_SHIFT;
        else
            variant->type = (uint32_t)pmu_type;
    }
    return 0;
}

static int parse_name(const char *devices, const char *name, struct pmu_event *event,
                      struct failure *failure)
{
    struct perf_event_attr attr = {0};
    struct core_pmus cores;
    struct pmu other;
    int error = 0;

    pmu_find_cores(devices, &cores);
    if (name[0] == 'r' && is_all_of(name + 1, "0123456789abcdefABCDEF") && strlen(name) <= 17) {
        attr.type = PERF_TYPE_RAW;
        attr.config = strtoull(name + 1, NULL, 16);
        return spread(&cores, &attr, event, failure);
    }
    if (pmu_generic_name(name, &attr))
        return spread(&cores, &attr, event, failure);
    for (size_t i = 0; i < cores.count && !error; i++)
        if (pmu_has(&cores.list[i], "events", name))
            error = pmu_add_variant(&cores.list[i], name, event, failure);
    if (error || event->variant_count)
        return error;
    if (pmu_find_by_event(devices, name, &other))
        return pmu_add_variant(&other, name, event, failure);
    if (!pmu_libpfm_name(name, &attr))
        return failure_set(failure, -ENOENT,
                           "'%s' is no event that perf, sysfs or libpfm4 knows on this host%s; try "
                           "cycles, cpu-clock, page-faults, rNNN, PMU/TERMS/ or mem:ADDRESS",
                           name, strchr(name, ':') ? " (tracepoints can't be sampled)" : "");
    event->variants[event->variant_count++].attr = attr;
    return 0;
}

/* "cpu/event=0x3c,umask=1/", or a plain name with terms of its own: "cycles/period=1000/". */
static int parse_with_terms(const char *devices, const char *name, char *terms,
                            struct pmu_event *event, struct failure *failure)
{
    struct pmu pmu = {.devices = devices};

    text_copy(pmu.name, sizeof(pmu.name), name);
    event->is_ibs = text_starts_with(name, "ibs_");
    if (!pmu_generic_name(name, &(struct perf_event_attr){0}))
        return pmu_add_variant(&pmu, terms, event, failure);
    for (char *value; (value = strsep(&terms, ","));) {
        const char *key = strsep(&value, "=");
        uint64_t *field = text_equal(key, "period") ? &event->period : &event->frequency;

        if ((!text_equal(key, "period") && !text_equal(key, "freq")) || !value ||
            parse_unsigned(value, field))
            return failure_set(failure, -EINVAL, "'%s' takes only period=N or freq=N", name);
    }
    return parse_name(devices, name, event, failure);
}

static void apply_modifiers(const char *modifiers, struct pmu_event *event)
{
    bool user = strchr(modifiers, 'u');
    bool kernel = strchr(modifiers, 'k');
    bool hypervisor = strchr(modifiers, 'h');
    unsigned precise = 0;

    for (const char *letter = modifiers; *letter; letter++)
        precise += *letter == 'p';
    event->any_precision = strchr(modifiers, 'P');
    event->user_only = user && !kernel;
    event->kernel_only = kernel && !user;
    for (size_t i = 0; i < event->variant_count; i++) {
        struct perf_event_attr *attr = &event->variants[i].attr;

        attr->precise_ip = event->any_precision ? MAX_PRECISE : MIN(precise, MAX_PRECISE);
        attr->pinned = strchr(modifiers, 'D') != NULL;
        attr->exclude_idle = strchr(modifiers, 'I') != NULL;
        attr->exclude_host = strchr(modifiers, 'G') && !strchr(modifiers, 'H');
        attr->exclude_guest = strchr(modifiers, 'H') && !strchr(modifiers, 'G');
        /* IBS can't tell the levels apart, so its samples are sorted out afterwards. */
        if (!(user || kernel || hypervisor) || event->is_ibs ||
            (attr->precise_ip && event->offered == PRECISION_IBS))
            continue;
        attr->exclude_user = !user;
        attr->exclude_kernel = !kernel;
        attr->exclude_hv = !hypervisor;
    }
}

/* Cuts the modifiers off "name:upp" or "pmu/terms/upp". */
static int parse_body(const char *devices, char *text, struct pmu_event *event,
                      const char **modifiers, struct failure *failure)
{
    char *terms = text_starts_with(text, "mem:") ? NULL : strchr(text, '/');
    char *last = strrchr(text, terms ? '/' : ':');

    if (terms) {
        *modifiers = last + 1 + (last[1] == ':');
        if (last == terms || (**modifiers && !is_all_of(*modifiers, MODIFIERS)))
            return failure_set(failure, -EINVAL,
                               "write '%s' as PMU/TERMS/, followed by any of the modifiers %s",
                               text, MODIFIERS);
        *terms = *last = '\0';
        return parse_with_terms(devices, text, terms + 1, event, failure);
    }
    if (last && is_all_of(last + 1, MODIFIERS)) {
        *modifiers = last + 1;
        *last = '\0';
    }
    return text_starts_with(text, "mem:") ? parse_watchpoint(text + strlen("mem:"), event, failure)
                                          : parse_name(devices, text, event, failure);
}

int pmu_event_parse(const char *devices, const char *text, struct pmu_event *event,
                    struct failure *failure)
{
    const char *modifiers = "";
    char copy[TEXT_SIZE];

    if (!*text || strlen(text) >= sizeof(copy))
        return failure_set(failure, -EINVAL, "an event's name takes 1 to %d characters",
                           TEXT_SIZE - 1);
    memset(event, 0, sizeof(*event));
    text_copy(event->name, sizeof(event->name), text);
    text_copy(copy, sizeof(copy), text);
    int error = parse_body(devices, copy, event, &modifiers, failure);
    if (error)
        return error;
    const struct perf_event_attr *attr = &event->variants[0].attr;
    event->nature = pmu_nature(text, attr);
    if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_BREAKPOINT)
        event->offered = pmu_precision(devices);
    apply_modifiers(modifiers, event);
    return 0;
}

/* A comma between a PMU's slashes separates terms, not events. */
static size_t first_event_length(const char *text)
{
    bool is_watchpoint = text_starts_with(text, "mem:");
    bool in_terms = false;
    size_t length = 0;

    for (; text[length] && (in_terms || text[length] != ','); length++)
        in_terms ^= text[length] == '/' && !is_watchpoint;
    return length;
}

int pmu_events_parse(const char *devices, const char *text, struct pmu_events *events,
                     struct failure *failure)
{
    do {
        size_t length = first_event_length(text);
        char one[TEXT_SIZE + 1];

        if (events->count == ARRAY_SIZE(events->list))
            return failure_set(failure, -EINVAL, "at most %d events can be sampled at once",
                               PROFILE_MAX_EVENTS);
        text_copy(one, MIN(length + 1, sizeof(one)), text);
        int error = pmu_event_parse(devices, one, &events->list[events->count], failure);
        if (error)
            return error;
        events->count++;
        text += length;
    } while (*text++);
    return 0;
}
