#include "host/fact_probe.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "model/host_keys.h"

void fact_probe_text(struct fact_probe *probe, const char *key, const char *text)
{
    if (!probe->error && text && *text)
        probe->error = feed_fact(probe->feed, probe->participant, key, "%s", text);
}

void fact_probe_number(struct fact_probe *probe, const char *key, int64_t number)
{
    if (!probe->error)
        probe->error = feed_fact(probe->feed, probe->participant, key, "%" PRId64, number);
}

void fact_probe_cpus(struct fact_probe *probe, const char *key, const struct cpu_mask *cpus)
{
    char list[NAMES_MAX_LENGTH];

    cpu_mask_format(cpus, list, sizeof(list));
    fact_probe_text(probe, key, *list ? list : HOST_NONE);
}

bool fact_probe_exists(const struct fact_probe *probe, const char *path)
{
    char full[PATH_MAX];

    snprintf(full, sizeof(full), "%s%s", probe->root, path);
    return access(full, F_OK) == 0;
}
