/* Which device interrupts are routed to the measured CPUs. */
#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/fact_probe.h"
#include "host/small_file.h"
#include "model/host_keys.h"

/* A large host has thousands of lines. Advice needs none of them but the one that it saw. */
#define QUICK_SCAN_NS (2 * NS_PER_MS)
#define NAMED_DEVICES 4

struct joined {
    char text[NAMES_MAX_LENGTH];
    size_t used;
    bool full;
};

static void join(struct joined *list, const char *item)
{
    if (list->used + strlen(item) + 2 > sizeof(list->text))
        list->full = true;
    else
        list->used += (size_t)snprintf(list->text + list->used, sizeof(list->text) - list->used,
                                       "%s%s", list->used ? "," : "", item);
}

/* A line that was told to move keeps its effective CPU until it next fires. */
static bool reaches_measured(const struct fact_probe *probe, const char *line)
{
    struct cpu_mask allowed;
    struct cpu_mask effective;

    small_file_cpus(&allowed, "%s/proc/irq/%s/smp_affinity_list", probe->root, line);
    small_file_cpus(&effective, "%s/proc/irq/%s/effective_affinity_list", probe->root, line);
    if (cpu_mask_count(&effective) == 0)
        effective = allowed;
    cpu_mask_for_each (cpu, &effective)
        if (cpu_mask_has(&probe->cpus, cpu) && cpu_mask_has(&allowed, cpu))
            return true;
    return false;
}

/* Newer kernels make such a line's affinity read-only. On older ones only its name tells. */
static bool is_fixed(const struct fact_probe *probe, const char *line, const char *device)
{
    static const char *const kernel_managed[] = {"nvme*q[1-9]*", "virtio*-req.*", "virtio*-request",
                                                 "timer",        "arch_timer",    "arm-pmu",
                                                 "IPI",          "kvm guest *"};
    char path[PATH_MAX];
    struct stat status;

    for (size_t i = 0; i < ARRAY_SIZE(kernel_managed); i++)
        if (fnmatch(kernel_managed[i], device, 0) == 0)
            return true;
    snprintf(path, sizeof(path), "%s/proc/irq/%s/smp_affinity_list", probe->root, line);
    return stat(path, &status) == 0 && !(status.st_mode & S_IWUSR);
}

static int is_line(const struct dirent *entry)
{
    return isdigit((unsigned char)entry->d_name[0]);
}

static void send_lines(struct fact_probe *probe)
{
    struct joined movable = {0};
    struct joined fixed = {0};
    struct joined devices = {0};
    struct dirent **lines = NULL;
    char text[PATH_MAX];
    uint64_t deadline = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + QUICK_SCAN_NS;
    bool late = false;
    int named = 0;

    snprintf(text, sizeof(text), "%s/proc/irq", probe->root);
    int count = scandir(text, &lines, is_line, versionsort);
    if (count < 0)
        return;
    for (int i = 0; i < count; i++) {
        const char *line = lines[i]->d_name;

        late = late || (!probe->thorough && clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline);
        if (!late && reaches_measured(probe, line) &&
            small_file_text(text, 64, "%s/sys/kernel/irq/%s/actions", probe->root, line) == 0 &&
            *text) {
            bool stays = is_fixed(probe, line, text);

            join(stays ? &fixed : &movable, line);
            if (!stays && named++ <= NAMED_DEVICES)
                join(&devices, named > NAMED_DEVICES ? "..." : text);
        }
        free(lines[i]);
    }
    free(lines);
    fact_probe_text(probe, HOST_IRQS, movable.used ? movable.text : HOST_NONE);
    fact_probe_text(probe, HOST_IRQS_FIXED, fixed.used ? fixed.text : HOST_NONE);
    fact_probe_text(probe, HOST_IRQ_DEVICES, devices.text);
    if (late || movable.full || fixed.full)
        fact_probe_number(probe, HOST_IRQS_PARTIAL, 1);
}

static bool is_irqbalance(const struct fact_probe *probe, long pid)
{
    char name[32];

    small_file_text(name, sizeof(name), "%s/proc/%ld/comm", probe->root, pid);
    return strcmp(name, "irqbalance") == 0;
}

/* Its pid stands in its pid file or in the name of its socket; listing all tasks is slow. */
static bool irqbalance_runs(const struct fact_probe *probe)
{
    char pattern[PATH_MAX];
    glob_t sockets;
    int64_t pid = 0;
    bool runs = small_file_number(&pid, "%s/run/irqbalance.pid", probe->root) == 0 &&
                is_irqbalance(probe, pid);

    snprintf(pattern, sizeof(pattern), "%s/run/irqbalance/irqbalance*.sock", probe->root);
    if (glob(pattern, 0, NULL, &sockets) == 0) {
        for (size_t i = 0; i < sockets.gl_pathc && !runs; i++) {
            const char *digits = strrchr(sockets.gl_pathv[i], '/') + strlen("/irqbalance");

            runs = is_irqbalance(probe, strtol(digits, NULL, 10));
        }
    }
    globfree(&sockets);
    return runs || fact_probe_exists(probe, "/sys/fs/cgroup/system.slice/irqbalance.service");
}

void irq_facts_send(struct fact_probe *probe)
{
    send_lines(probe);
    fact_probe_number(probe, HOST_IRQBALANCE, irqbalance_runs(probe));
}
