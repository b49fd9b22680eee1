/* Affinity, priority, locked memory and CPU quota of the measured process. */
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/cgroup.h"
#include "host/fact_probe.h"
#include "host/small_file.h"
#include "model/host_keys.h"

/* Counted from the state, which follows the name. */
#define STAT_FIELDS_BEFORE_RT_PRIORITY 37

/* What follows `label` and its white space; "" if it is absent. */
static const char *after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    if (!found)
        return "";
    found += strlen(label);
    return found + strspn(found, " \t");
}

static void send_status(struct fact_probe *probe, const char *directory)
{
    char status[8192];
    char text[4096];
    struct cpu_mask affinity;

    if (small_file_text(status, sizeof(status), "%s/status", directory))
        return;
    const char *list = after(status, "\nCpus_allowed_list:");
    snprintf(text, sizeof(text), "%.*s", (int)strcspn(list, "\n"), list);
    if (*text && cpu_mask_parse(text, &affinity) == 0) {
        fact_probe_cpus(probe, HOST_AFFINITY, &affinity);
        if (cpu_mask_count(&probe->cpus) == 0)
            probe->cpus = affinity;
    }
    fact_probe_number(probe, HOST_PID, strtoll(after(status, "\nTgid:"), NULL, 10));
    fact_probe_number(probe, HOST_LOCKED_KB, strtoll(after(status, "\nVmLck:"), NULL, 10));

    if (small_file_text(text, sizeof(text), "%s/limits", directory))
        return;
    const char *limit = after(text, "Max locked memory");
    bool exempt = strtoull(after(status, "\nCapEff:"), NULL, 16) >> CAP_IPC_LOCK & 1;
    fact_probe_number(probe, HOST_MEMLOCK_BYTES,
                      exempt || text_starts_with(limit, "unlimited") ? -1
                                                                     : strtoll(limit, NULL, 10));
}

static void send_priority(struct fact_probe *probe, const char *directory)
{
    char stat[2048];

    small_file_text(stat, sizeof(stat), "%s/stat", directory);
    const char *field = strrchr(stat, ')');
    for (int i = 0; field && i <= STAT_FIELDS_BEFORE_RT_PRIORITY; i++)
        field = strchr(field + 1, ' ');
    if (field)
        fact_probe_number(probe, HOST_RT_PRIORITY, strtoll(field, NULL, 10));
}

static void send_quota(struct fact_probe *probe, const char *directory)
{
    struct cgroup_quota quota;

    if (!cgroup_read_quota(probe->root, directory, &quota))
        return;
    fact_probe_number(probe, HOST_QUOTA_PERCENT, quota.percent);
    fact_probe_text(probe, HOST_QUOTA_FILE, quota.file);
    if (quota.id)
        fact_probe_number(probe, HOST_QUOTA_CGROUP, (int64_t)quota.id);
    if (quota.parents_are_hidden)
        fact_probe_number(probe, HOST_QUOTA_PARTIAL, 1);
}

void process_facts_send(struct fact_probe *probe, pid_t pid)
{
    char directory[PATH_MAX];

    snprintf(directory, sizeof(directory), pid ? "%s/proc/%d" : "%s/proc/thread-self", probe->root,
             pid);
    send_status(probe, directory);
    send_priority(probe, directory);
    send_quota(probe, directory);
}
