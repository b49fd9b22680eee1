/* Checks of limits, memory and time keeping. */
#include <inttypes.h>
#include <string.h>

#include "advice/tuning_parts.h"
#include "base/clock.h"
#include "base/format.h"
#include "base/text.h"
#include "model/host_keys.h"

void tuning_rt_throttling(const struct tuning_host *host, struct finding *finding)
{
    int64_t runtime_us = facts_get_number(host->facts, HOST_RT_RUNTIME_US, INT64_MIN);
    int64_t period_us = facts_get_number(host->facts, HOST_RT_PERIOD_US, 0);

    if (runtime_us == INT64_MIN || period_us <= 0 || period_us > INT32_MAX)
        return;
    if (runtime_us < 0 || runtime_us >= period_us) {
        finding_set(finding, FINDING_FINE, "real-time throttling is off");
        return;
    }
    finding_set(finding, FINDING_JITTER,
                "a real-time thread that never sleeps can lose %s of every %s: lift the limit, or "
                "run it at normal priority on an isolated CPU",
                format_duration((uint64_t)(period_us - runtime_us) * NS_PER_US).text,
                format_duration((uint64_t)period_us * NS_PER_US).text);
    finding_command(finding, "sudo sysctl kernel.sched_rt_runtime_us=-1");
}

/* The path may come from a peer. It must name a quota file, and stay inert between quotes. */
static const char *unlimited_value_for(const char *path)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-.@:/";

    if (!path || !text_starts_with(path, "/sys/fs/cgroup/") || strstr(path, "/.."))
        return NULL;
    /* systemd writes '-' as \x2d. */
    for (const char *rest = path; *(rest += strspn(rest, plain)); rest++)
        if (!text_starts_with(rest, "\\x"))
            return NULL;
    const char *file = strrchr(path, '/');
    if (strcmp(file, "/cpu.max") == 0)
        return "max";
    return strcmp(file, "/cpu.cfs_quota_us") == 0 ? "-1" : NULL;
}

void tuning_quota(const struct tuning_host *host, struct finding *finding)
{
    int64_t percent = facts_get_number(host->facts, HOST_QUOTA_PERCENT, -1);
    const char *path = facts_get(host->facts, HOST_QUOTA_FILE);
    const char *unlimited = unlimited_value_for(path);

    if (percent == 0 && facts_get_number(host->facts, HOST_QUOTA_PARTIAL, 0) == 1) {
        finding_set(finding, FINDING_UNAVAILABLE,
                    "cannot see the parent cgroups, whose quota would count too: run doctor with "
                    "-p outside this cgroup namespace or container");
    } else if (percent == 0) {
        finding_set(finding, FINDING_FINE, "the cgroup has no CPU quota");
    } else if (percent > 0) {
        finding_set(finding, FINDING_JITTER,
                    "the cgroup is stopped whenever it has used %" PRId64
                    "%% of a CPU: lift its quota",
                    percent);
        if (unlimited)
            finding_command(finding, "echo %s | sudo tee '%s'", unlimited, path);
    }
}

void tuning_huge_pages(const struct tuning_host *host, struct finding *finding)
{
    const char *mode = facts_get(host->facts, HOST_THP);

    if (text_equal(mode, "always")) {
        finding_set(finding, FINDING_JITTER,
                    "transparent huge pages make faults long, and khugepaged remaps memory: "
                    "give them only to programs that ask");
        finding_command(finding,
                        "echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled");
    } else if (mode) {
        finding_set(finding, FINDING_FINE, "transparent huge pages: %.16s", mode);
    }
}

void tuning_memlock(const struct tuning_host *host, struct finding *finding)
{
    int64_t bytes = facts_get_number(host->facts, HOST_MEMLOCK_BYTES, INT64_MIN);

    if (bytes == -1) {
        finding_set(finding, FINDING_FINE, "memory can be locked without limit");
    } else if (bytes >= 0) {
        finding_set(finding, FINDING_JITTER,
                    "only %s can be locked or registered for RDMA: lift the limit in the shell "
                    "that starts the program",
                    format_bytes((uint64_t)bytes).text);
        finding_command(finding, "sudo prlimit --memlock=unlimited --pid $$");
    }
}

static bool lists_word(const char *list, const char *word)
{
    for (const char *at = list; at && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && strchr(" ", at[strlen(word)]))
            return true;
    return false;
}

void tuning_clocksource(const struct tuning_host *host, struct finding *finding)
{
    const char *source = facts_get(host->facts, HOST_CLOCKSOURCE);

    if (!source)
        return;
    if (!lists_word("hpet acpi_pm jiffies refined-jiffies pit", source)) {
        finding_set(finding, FINDING_FINE, "the clock source is %.32s", source);
    } else if (lists_word(facts_get(host->facts, HOST_CLOCKSOURCES), "tsc")) {
        finding_set(finding, FINDING_JITTER, "the clock source, %.32s, is slow or coarse: use tsc",
                    source);
        finding_command(finding,
                        "echo tsc | sudo tee "
                        "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    } else {
        finding_set(finding, FINDING_JITTER,
                    "the clock source, %.32s, is slow or coarse: find out why the TSC is not used",
                    source);
        finding_command(finding, "sudo dmesg | grep -i -e tsc -e clocksource");
    }
}

void tuning_hypervisor(const struct tuning_host *host, struct finding *finding)
{
    const char *name = facts_get(host->facts, HOST_HYPERVISOR);

    if (text_equal(name, HOST_NONE))
        finding_set(finding, FINDING_FINE, "no hypervisor shows itself");
    else if (name)
        finding_set(finding, FINDING_JITTER,
                    "this is a guest (%.32s), whose CPUs can be taken unseen: give each vCPU an "
                    "isolated core of the host, or use bare metal",
                    name);
}
