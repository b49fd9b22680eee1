#include "host/pmu_sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/parse.h"
#include "base/text.h"
#include "host/small_file.h"

#define TERMS_SIZE 512

static int read_entry(const struct pmu *pmu, const char *folder, const char *name, char *out,
                      size_t size)
{
    if (strchr(name, '/') || name[0] == '.' || !name[0])
        return -ENOENT;
    return small_file_text(out, size, "%s/%s/%s/%s", pmu->devices, pmu->name, folder, name);
}

bool pmu_has(const struct pmu *pmu, const char *folder, const char *name)
{
    char text[TERMS_SIZE];

    return read_entry(pmu, folder, name, text, sizeof(text)) == 0;
}

/* Backwards through the alphabet, which puts cpu_core before cpu_atom. */
static size_t find_pmus(const char *devices, const char *event, struct pmu *found, size_t room)
{
    struct dirent **entries = NULL;
    size_t count = 0;

    for (int i = scandir(devices, &entries, NULL, alphasort); i-- > 0; free(entries[i])) {
        struct pmu pmu = {.devices = devices};

        text_copy(pmu.name, sizeof(pmu.name), entries[i]->d_name);
        bool wanted = event ? pmu_has(&pmu, "events", event)
                            : text_equal(pmu.name, "cpu") || pmu_has(&pmu, "", "cpus");
        if (wanted && count < room)
            found[count++] = pmu;
    }
    free(entries);
    return count;
}

void pmu_find_cores(const char *devices, struct core_pmus *cores)
{
    cores->count = find_pmus(devices, NULL, cores->list, ARRAY_SIZE(cores->list));
}

bool pmu_find_by_event(const char *devices, const char *event, struct pmu *pmu)
{
    return find_pmus(devices, event, pmu, 1) == 1;
}

/* Other PMUs accept a precise_ip and ignore it, so that an open proves nothing. */
enum precision pmu_precision(const char *devices)
{
    int64_t number = 0;

    if (small_file_number(&number, "%s/ibs_op/type", devices) == 0)
        return PRECISION_IBS;
    if (small_file_number(&number, "%s/cpu/caps/max_precise", devices))
        small_file_number(&number, "%s/cpu_core/caps/max_precise", devices);
    return number > 0 ? PRECISION_PEBS : PRECISION_NONE;
}

double pmu_event_scale(const struct pmu *pmu, const char *event)
{
    char text[64];

    if (small_file_text(text, sizeof(text), "%s/%s/events/%s.scale", pmu->devices, pmu->name,
                        event))
        return 1;
    return strtod(text, NULL);
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    if (text_equal(name, "config"))
        return &attr->config;
    if (text_equal(name, "config1"))
        return &attr->config1;
    return text_equal(name, "config2") ? &attr->config2 : NULL;
}

/* A format such as "config:0-7,32-35" lists the bits that take the value, lowest first. */
static bool deposit(struct perf_event_attr *attr, char *format, uint64_t value)
{
    __u64 *field = config_field(attr, strsep(&format, ":"));
    struct cpu_mask bits;

    if (!field || !format || cpu_mask_parse(format, &bits))
        return false;
    cpu_mask_for_each (bit, &bits) {
        if (bit >= 64)
            return false;
        *field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return value == 0;
}

static int apply_term(const struct pmu *pmu, char *term, struct pmu_event *event,
                      struct failure *failure)
{
    struct perf_event_attr *attr = &event->variants[event->variant_count].attr;
    const char *key = strsep(&term, "=");
    __u64 *field = config_field(attr, key);
    char format[TERMS_SIZE];
    uint64_t value = 1;

    if (text_equal(key, "name") && term && *term) {
        text_copy(event->name, sizeof(event->name), term);
        return 0;
    }
    if (term && parse_unsigned(term, &value))
        return failure_set(failure, -EINVAL, "the term '%s' takes a number, not '%s'", key, term);
    if (text_equal(key, "period"))
        event->period = value;
    else if (text_equal(key, "freq"))
        event->frequency = value;
    else if (field)
        *field = value;
    else if (read_entry(pmu, "format", key, format, sizeof(format)))
        return failure_set(failure, -ENOENT,
                           "the PMU '%s' has no event or term '%s'; see %s/%s/events and format",
                           pmu->name, key, pmu->devices, pmu->name);
    else if (!deposit(attr, format, value))
        return failure_set(failure, -EINVAL, "%s does not fit the term '%s'; see %s/%s/format/%s",
                           term ?: "1", key, pmu->devices, pmu->name, key);
    return 0;
}

/* A term that names one of the PMU's events stands for that event's own terms. */
static int apply_terms(const struct pmu *pmu, const char *terms, struct pmu_event *event,
                       struct failure *failure)
{
    char copy[TERMS_SIZE];
    char *rest = copy;
    int error = 0;

    text_copy(copy, sizeof(copy), terms);
    for (char *term; !error && (term = strsep(&rest, ","));) {
        char expansion[TERMS_SIZE];
        char *inner =
            read_entry(pmu, "events", term, expansion, sizeof(expansion)) ? term : expansion;

        while (!error && inner && *inner)
            error = apply_term(pmu, strsep(&inner, ","), event, failure);
    }
    return error;
}

int pmu_add_variant(const struct pmu *pmu, const char *terms, struct pmu_event *event,
                    struct failure *failure)
{
    struct pmu_variant *variant = &event->variants[event->variant_count];
    int64_t type = 0;

    if (small_file_number(&type, "%s/%s/type", pmu->devices, pmu->name))
        return failure_set(failure, -ENOENT, "this host has no PMU '%s'; %s lists those it has",
                           pmu->name, pmu->devices);
    *variant = (struct pmu_variant){.attr.type = (uint32_t)type};
    small_file_cpus(&variant->cpus, "%s/%s/cpus", pmu->devices, pmu->name);
    int error = apply_terms(pmu, terms, event, failure);
    event->variant_count += !error;
    return error;
}
