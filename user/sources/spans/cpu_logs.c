#include "sources/spans/cpu_logs.h"

#include <sys/mman.h>

#include "base/cpu_mask.h"
#include "base/macros.h"
#include "bpfload/loader.h"
#include "host/small_file.h"
#include "sources/spans/kernel_sources.h"
#include "spans.skel.h"

static const struct {
    size_t entry_bytes;
    unsigned source;
    unsigned eighths; /* of the memory */
    uint32_t fewest;
    uint32_t most;
} plans[LOG_COUNT] = {
    [LOG_THREADS] = {sizeof(struct sleep_record), SOURCE_CHAINS, 4, 64, 16384},
    [LOG_REQUESTS] = {sizeof(struct sleep_record), SOURCE_CHAINS, 1, 16, 4096},
    [LOG_SAMPLES] = {sizeof(struct code_sample), SOURCE_CODE, 3, 8, 256},
};

static struct bpf_map *map_of(const struct spans_bpf *skeleton, enum cpu_log log)
{
    return log == LOG_THREADS    ? skeleton->maps.thread_log
           : log == LOG_REQUESTS ? skeleton->maps.request_log
                                 : skeleton->maps.sample_log;
}

/* A virtual machine can have hundreds of possible CPUs that it will never get. */
static unsigned count_cpus(void)
{
    struct cpu_mask present = {0};
    int last = -1;

    if (!small_file_cpus(&present, "/sys/devices/system/cpu/present"))
        cpu_mask_for_each (cpu, &present)
            last = cpu;
    return (unsigned)(last < 0 ? MAX(libbpf_num_possible_cpus(), 1) : last + 1);
}

void cpu_logs_plan(struct cpu_logs *logs, struct spans_bpf *skeleton, unsigned sources,
                   size_t bytes)
{
    *logs = (struct cpu_logs){.cpu_count = count_cpus()};
    bpf_map__set_max_entries(skeleton->maps.boards, logs->cpu_count);
    if (!(sources & SOURCE_CHAINS)) {
        bpf_map__set_max_entries(skeleton->maps.notes, 1);
        bpf_map__set_max_entries(skeleton->maps.requests, 1);
        bpf_map__set_max_entries(skeleton->maps.writers, 1);
    }
    for (int log = 0; log < LOG_COUNT; log++) {
        size_t room = bytes / 8 * plans[log].eighths / logs->cpu_count / plans[log].entry_bytes;
        uint32_t size = plans[log].most;

        if (!(sources & plans[log].source))
            continue;
        while (size > room && size > plans[log].fewest)
            size /= 2;
        skeleton->rodata->settings.log_sizes[log] = logs->sizes[log] = size;
        bpf_map__set_max_entries(map_of(skeleton, log), size * logs->cpu_count);
    }
}

static size_t bytes_of(const struct cpu_logs *logs, enum cpu_log log)
{
    return plans[log].entry_bytes * logs->sizes[log] * logs->cpu_count;
}

int cpu_logs_map(struct cpu_logs *logs, const struct spans_bpf *skeleton)
{
    int error = 0;

    for (int log = 0; log < LOG_COUNT; log++) {
        if (!logs->sizes[log])
            continue;
        logs->entries[log] = loader_mmap(map_of(skeleton, log), PROT_READ, &error);
        logs->boards = logs->boards ?: loader_mmap(skeleton->maps.boards, PROT_READ, &error);
    }
    return error;
}

void cpu_logs_close(struct cpu_logs *logs)
{
    for (int log = 0; log < LOG_COUNT; log++)
        if (logs->entries[log])
            munmap((void *)logs->entries[log], bytes_of(logs, log));
    if (logs->boards)
        munmap((void *)logs->boards, sizeof(*logs->boards) * logs->cpu_count);
    *logs = (struct cpu_logs){0};
}

uint64_t cpu_log_head(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu)
{
    return logs->entries[log] ? __atomic_load_n(&logs->boards[cpu].heads[log], __ATOMIC_ACQUIRE)
                              : 0;
}

const void *cpu_log_entry(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu,
                          uint64_t number)
{
    size_t size = logs->sizes[log];

    return logs->entries[log] + (cpu * size + number % size) * plans[log].entry_bytes;
}

bool cpu_log_is_intact(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu, uint64_t number)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return cpu_log_head(logs, log, cpu) - number < logs->sizes[log];
}

int cpu_logs_each(const struct cpu_logs *logs, enum cpu_log log, uint64_t from_ns,
                  int (*visit)(void *context, const struct sleep_record *entry), void *context,
                  uint64_t *horizon_ns)
{
    int result = 0;

    for (unsigned cpu = 0; cpu < logs->cpu_count && result >= 0; cpu++) {
        uint64_t oldest_ns = UINT64_MAX;

        result = 0;
        for (uint64_t number = cpu_log_head(logs, log, cpu); number-- > 0 && !result;) {
            struct sleep_record entry =
                *(const struct sleep_record *)cpu_log_entry(logs, log, cpu, number);

            if (!cpu_log_is_intact(logs, log, cpu, number)) {
                if (horizon_ns)
                    *horizon_ns = MAX(*horizon_ns, oldest_ns);
                break;
            }
            oldest_ns = entry.record.head.end_ns;
            result = oldest_ns < from_ns ? 1 : visit(context, &entry);
        }
    }
    return MIN(result, 0);
}
