#include "host/host_facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "host/fact_probe.h"
#include "host/small_file.h"
#include "model/host_keys.h"

#define CLOCKSOURCE_DIRECTORY "/sys/devices/system/clocksource/clocksource0"

static const struct {
    const char *key;
    const char *path;
} plain_files[] = {
    {HOST_CLOCKSOURCE, CLOCKSOURCE_DIRECTORY "/current_clocksource"},
    {HOST_CLOCKSOURCES, CLOCKSOURCE_DIRECTORY "/available_clocksource"},
    {HOST_RT_RUNTIME_US, "/proc/sys/kernel/sched_rt_runtime_us"},
    {HOST_RT_PERIOD_US, "/proc/sys/kernel/sched_rt_period_us"},
    {HOST_TIMER_MIGRATION, "/proc/sys/kernel/timer_migration"},
    {HOST_NUMA_BALANCING, "/proc/sys/kernel/numa_balancing"},
    {HOST_STAT_INTERVAL, "/proc/sys/vm/stat_interval"},
    {HOST_PROACTIVE_COMPACTION, "/proc/sys/vm/compaction_proactiveness"},
    {HOST_KSM, "/sys/kernel/mm/ksm/run"},
};

/*
 * While kernel.watchdog is 0, merely reading one of its two parts makes some kernels forget that
 * the part was wanted, and a later kernel.watchdog=1 then starts nothing.
 */
static void send_watchdogs(struct fact_probe *probe)
{
    static const char *const parts[][2] = {{HOST_WATCHDOG, "soft_watchdog"},
                                           {HOST_NMI_WATCHDOG, "nmi_watchdog"}};
    char text[16];

    small_file_text(text, sizeof(text), "%s/proc/sys/kernel/watchdog", probe->root);
    bool both_off = strcmp(text, "0") == 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (!both_off)
            small_file_text(text, sizeof(text), "%s/proc/sys/kernel/%s", probe->root, parts[i][1]);
        fact_probe_text(probe, parts[i][0], text);
    }
}

/* From Linux 6.9 a timer stays where it was set, until its CPU goes idle and another pulls it. */
static void send_timer_model(struct fact_probe *probe)
{
    char steps[4097];

    if (small_file_text(steps, sizeof(steps), "%s/sys/devices/system/cpu/hotplug/states",
                        probe->root) == 0)
        fact_probe_number(probe, HOST_TIMERS_ARE_PULLED, strstr(steps, "tmigr:") != NULL);
}

static void send_identity(struct fact_probe *probe)
{
    struct utsname system = {0};
    char text[128];

    uname(&system);
    small_file_text(text, sizeof(text), "%s/proc/sys/kernel/hostname", probe->root);
    fact_probe_text(probe, FACT_HOSTNAME, *text ? text : system.nodename);
    small_file_text(text, sizeof(text), "%s/proc/sys/kernel/osrelease", probe->root);
    fact_probe_text(probe, FACT_KERNEL, *text ? text : system.release);
    fact_probe_text(probe, HOST_MACHINE, system.machine);
    small_file_text(text, sizeof(text), "%s/proc/sys/kernel/version", probe->root);
    fact_probe_number(probe, HOST_PREEMPT_RT, strstr(text, "PREEMPT_RT") != NULL);
    uint64_t boot = host_boot_hash(probe->root);

    if (boot)
        fact_probe_number(probe, HOST_BOOT_ID, (int64_t)boot);

    if (fact_probe_exists(probe, "/usr/sbin/grubby"))
        fact_probe_text(probe, HOST_BOOT_TOOL, "grubby");
    else if (fact_probe_exists(probe, "/usr/sbin/update-grub") &&
             fact_probe_exists(probe, "/etc/default/grub.d"))
        fact_probe_text(probe, HOST_BOOT_TOOL, "update-grub");
}

/* The coarse clock advances once a tick. */
static void send_hz(struct fact_probe *probe)
{
    struct timespec tick;

    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 && tick.tv_nsec > 0)
        fact_probe_number(probe, HOST_HZ,
                          ((int64_t)NS_PER_SECOND + tick.tv_nsec / 2) / tick.tv_nsec);
}

/* Returns false where the processor has no way to tell. */
static bool ask_processor_for_hypervisor(UNUSED char *out, UNUSED size_t size)
{
#ifdef __x86_64__
    unsigned words[4] = {0};

    __cpuid(1, words[0], words[1], words[2], words[3]);
    if (words[2] >> 31 == 0) {
        text_copy(out, size, HOST_NONE);
        return true;
    }
    __cpuid(0x40000000, words[0], words[1], words[2], words[3]);
    snprintf(out, size, "%.12s", (const char *)&words[1]);
    if (text_starts_with(out, "KVM") || text_starts_with(out, "TCG"))
        text_copy(out, size, *out == 'K' ? "KVM" : "QEMU");
    return true;
#else
    return false;
#endif
}

static void send_hypervisor(struct fact_probe *probe)
{
    static const char *const virtual_makes[] = {"QEMU", "KVM", "VMware", "Virtual Machine",
                                                "dummy-virt"};
    static const char *const sources[] = {"/sys/class/dmi/id/sys_vendor",
                                          "/sys/class/dmi/id/product_name",
                                          "/proc/device-tree/compatible"};
    char text[128];

    if ((!*probe->root && ask_processor_for_hypervisor(text, sizeof(text))) ||
        small_file_text(text, sizeof(text), "%s/sys/hypervisor/type", probe->root) == 0) {
        fact_probe_text(probe, HOST_HYPERVISOR, text);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        small_file_text(text, sizeof(text), "%s%s", probe->root, sources[i]);
        for (size_t make = 0; make < ARRAY_SIZE(virtual_makes); make++) {
            if (strstr(text, virtual_makes[make])) {
                fact_probe_text(probe, HOST_HYPERVISOR, text);
                return;
            }
        }
    }
}

static void send_memory(struct fact_probe *probe)
{
    char text[2048];
    char choice[32];

    small_file_text(text, sizeof(text), "%s/sys/kernel/mm/transparent_hugepage/enabled",
                    probe->root);
    const char *chosen = strchr(text, '[');
    if (chosen && sscanf(chosen, "[%31[^]]", choice) == 1)
        fact_probe_text(probe, HOST_THP, choice);

    small_file_text(text, sizeof(text), "%s/proc/meminfo", probe->root);
    const char *swap = strstr(text, "SwapTotal:");
    if (swap)
        fact_probe_number(probe, HOST_SWAP_KB, strtoll(swap + strlen("SwapTotal:"), NULL, 10));
}

int host_facts_send(const struct host_facts_options *options, const struct feed *feed,
                    unsigned participant)
{
    struct fact_probe probe = {.feed = feed,
                               .participant = participant,
                               .root = options->root ? options->root : "",
                               .cpus = options->cpus,
                               .thorough = options->thorough};
    char text[256];

    send_identity(&probe);
    send_watchdogs(&probe);
    send_hz(&probe);
    send_timer_model(&probe);
    send_hypervisor(&probe);
    send_memory(&probe);
    for (size_t i = 0; i < ARRAY_SIZE(plain_files); i++) {
        small_file_text(text, sizeof(text), "%s%s", probe.root, plain_files[i].path);
        fact_probe_text(&probe, plain_files[i].key, text);
    }
    if (options->pid >= 0)
        process_facts_send(&probe, options->pid);
    if (topology_read_lists(options->root, &probe.topology) == 0) {
        if (cpu_mask_count(&probe.cpus) == 0)
            probe.cpus = probe.topology.online;
        cpu_facts_send(&probe);
        irq_facts_send(&probe);
    }
    return probe.error;
}

uint64_t host_boot_hash(const char *root)
{
    char text[64];

    return small_file_text(text, sizeof(text), "%s/proc/sys/kernel/random/boot_id", root)
               ? 0
               : hash_bytes(text, strlen(text)) >> 16;
}
