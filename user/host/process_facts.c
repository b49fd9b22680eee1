/* Affinity, priority, locked memory and CPU quota of the measured process. */
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/fact_probe.h"
#include "host/small_file.h"
#include "model/host_keys.h"

/* Counted from the state, which follows the name. */
#define STAT_FIELDS_BEFORE_RT_PRIORITY 37
#define ROOT_CGROUP_NAMESPACE 0xEFFFFFFBU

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

/* In percent of one CPU; 0 without a quota. */
static int64_t quota_of(const struct fact_probe *probe, const char *group, bool version_2)
{
    int64_t quota = 0;
    int64_t period = 0;

    if (version_2) {
        char text[64];
        char *rest = NULL;

        small_file_text(text, sizeof(text), "%s%s/cpu.max", probe->root, group);
        quota = strtoll(text, &rest, 10);
        period = strtoll(rest, NULL, 10);
    } else {
        small_file_number(&quota, "%s%s/cpu.cfs_quota_us", probe->root, group);
        small_file_number(&period, "%s%s/cpu.cfs_period_us", probe->root, group);
    }
    return quota > 0 && period > 0 ? MAX(quota * 100 / period, 1) : 0;
}

static int64_t inode_of(const struct fact_probe *probe, const char *path)
{
    char whole[2 * PATH_MAX];
    struct stat status;

    snprintf(whole, sizeof(whole), "%s%s", probe->root, path);
    return stat(whole, &status) ? 0 : (int64_t)status.st_ino;
}

/* A container sees its own cgroup as the root. The true root has other files than the rest. */
static bool parents_are_hidden(const struct fact_probe *probe, bool version_2)
{
    int64_t namespace = inode_of(probe, "/proc/self/ns/cgroup");

    if (namespace && namespace != ROOT_CGROUP_NAMESPACE)
        return true;
    return version_2 ? fact_probe_exists(probe, "/sys/fs/cgroup/cgroup.type")
                     : !fact_probe_exists(probe, "/sys/fs/cgroup/cpu/release_agent");
}

/* A quota on any ancestor throttles too. */
static void send_tightest_quota(struct fact_probe *probe, const char *path, bool version_2)
{
    const char *mount = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    char group[PATH_MAX];
    char file[PATH_MAX + 32] = "";
    int64_t tightest = 0;
    int64_t id = 0;

    if (!fact_probe_exists(probe, mount))
        return;
    snprintf(group, sizeof(group), "%s%s", mount, strcmp(path, "/") == 0 ? "" : path);
    for (; strlen(group) >= strlen(mount); *strrchr(group, '/') = '\0') {
        int64_t percent = quota_of(probe, group, version_2);

        if (percent && (!tightest || percent < tightest)) {
            tightest = percent;
            id = inode_of(probe, group);
            snprintf(file, sizeof(file), "%s/%s", group,
                     version_2 ? "cpu.max" : "cpu.cfs_quota_us");
        }
    }
    fact_probe_number(probe, HOST_QUOTA_PERCENT, tightest);
    fact_probe_text(probe, HOST_QUOTA_FILE, file);
    if (id)
        fact_probe_number(probe, HOST_QUOTA_CGROUP, id);
    if (parents_are_hidden(probe, version_2))
        fact_probe_number(probe, HOST_QUOTA_PARTIAL, 1);
}

static void send_quota(struct fact_probe *probe, const char *directory)
{
    char text[8192];
    char *rest = text;
    const char *unified = NULL;

    small_file_text(text, sizeof(text), "%s/cgroup", directory);
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        if (!line)
            continue;
        if (!*controllers)
            unified = line;
        for (char *controller; (controller = strsep(&controllers, ","));) {
            if (strcmp(controller, "cpu") == 0) {
                send_tightest_quota(probe, line, false);
                return;
            }
        }
    }
    if (unified)
        send_tightest_quota(probe, unified, true);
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
