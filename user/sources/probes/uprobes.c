#include "sources/probes/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "bpfload/loader.h"
#include "bpfload/refusal.h"
#include "bpfload/rings.h"
#include "calls.skel.h"
#include "host/perf_event.h"
#include "host/process_ids.h"
#include "host/small_file.h"

#define SEMAPHORE_SHIFT 32 /* in the uprobe event's config */

struct uprobes {
    struct calls_bpf *skeleton;
    struct rings *rings;
    int programs[CALLS_MAX_SITES]; /* 0 until the site is attached */
    int64_t event_type;
    uint64_t lost_records;
    uint64_t lost_processes;
    uint64_t clock_offset_ns;
    call_record_fn on_record;
    void *context;
};

static int load(struct uprobes *probes)
{
    loader_prepare();
    probes->clock_offset_ns = (uint64_t)process_own_clock_offset_ns();
    probes->skeleton = calls_bpf__open();
    if (!probes->skeleton)
        return -errno;
    probes->skeleton->rodata->pid_namespace = process_own_pid_namespace();
    int error = calls_bpf__load(probes->skeleton);
    if (error)
        return error;
    probes->rings = rings_new(bpf_map__fd(probes->skeleton->maps.call_rings));
    error = probes->rings ? rings_add(probes->rings, &(uint32_t){0}, 1, rings_default_bytes(1))
                          : -ENOMEM;
    return error ?: calls_bpf__attach(probes->skeleton);
}

int uprobes_open(struct uprobes **probes)
{
    struct uprobes *made = calloc(1, sizeof(*made));
    int error = made ? load(made) : -ENOMEM;

    if (error)
        log_error("%s", refusal_explain(error, (char[512]){0}, 512));
    else if (small_file_number(&made->event_type, "/sys/bus/event_source/devices/uprobe/type"))
        error = log_failure(-ENOENT, "probes need a kernel with CONFIG_UPROBE_EVENTS, and /sys");
    if (error) {
        uprobes_close(made);
        return error;
    }
    *probes = made;
    return 0;
}

void uprobes_close(struct uprobes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < CALLS_MAX_SITES; i++)
        if (probes->programs[i] > 0)
            close(probes->programs[i]);
    rings_free(probes->rings);
    calls_bpf__destroy(probes->skeleton);
    free(probes);
}

int uprobes_add_process(struct uprobes *probes, pid_t pid)
{
    return bpf_map_update_elem(bpf_map__fd(probes->skeleton->maps.family), &pid, &(uint8_t){1},
                               BPF_ANY);
}

void uprobes_remove_process(struct uprobes *probes, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.family), &pid);
}

struct site_plan *uprobes_plan(struct uprobes *probes, uint32_t site)
{
    return &probes->skeleton->bss->plans[site];
}

/* A copy tells the site on every kernel. Attach cookies, which would too, came in Linux 5.15. */
static int load_copy(const struct bpf_program *program, uint32_t site)
{
    size_t count = bpf_program__insn_cnt(program);
    struct bpf_insn *code = calloc(count, sizeof(*code));
    int32_t half = (int32_t)(uint32_t)CALLS_SITE_PLACEHOLDER;

    if (!code)
        return -ENOMEM;
    memcpy(code, bpf_program__insns(program), count * sizeof(*code));
    for (size_t i = 0; i + 1 < count; i++) {
        if (code[i].code == (BPF_LD | BPF_DW) && code[i].imm == half && code[i + 1].imm == half) {
            code[i].imm = (int32_t)site;
            code[i + 1].imm = 0;
        }
    }
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, bpf_program__name(program), "Dual MIT/GPL", code,
                           count, NULL);
    free(code);
    return fd;
}

int uprobes_attach(struct uprobes *probes, uint32_t site, const struct probe_place *place,
                   pid_t tid)
{
    char path[32];
    struct perf_event_attr attr = {.type = (uint32_t)probes->event_type,
                                   .config = place->semaphore_offset << SEMAPHORE_SHIFT,
                                   .uprobe_path = (uintptr_t)path,
                                   .probe_offset = place->offset};

    snprintf(path, sizeof(path), "/proc/self/fd/%d", place->file);
    if (probes->programs[site] <= 0)
        probes->programs[site] = load_copy(probes->skeleton->progs.site_hit, site);
    if (probes->programs[site] < 0)
        return probes->programs[site];
    int fd = perf_event_open(attr, tid, tid == EVERY_PROCESS ? 0 : -1, -1);
    if (fd < 0)
        return fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, probes->programs[site]) == 0)
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

void uprobes_stop(struct uprobes *probes)
{
    __atomic_store_n(&probes->skeleton->bss->is_stopped, true, __ATOMIC_SEQ_CST);
}

static int decode_record(void *context, const void *bytes, size_t size)
{
    const struct uprobes *probes = context;
    struct call_record record = *(const struct call_record *)bytes;

    record.time_ns += probes->clock_offset_ns;
    return probes->on_record(probes->context, &record,
                             size > sizeof(record) ? (const char *)bytes + sizeof(record) : NULL);
}

int uprobes_drain(struct uprobes *probes, call_record_fn on_record, void *context)
{
    probes->on_record = on_record;
    probes->context = context;
    long drained = rings_drain(probes->rings, decode_record, probes);
    return drained < 0 ? (int)drained : 0;
}

unsigned uprobes_fill_percent(const struct uprobes *probes)
{
    return rings_fill_percent(probes->rings);
}

static uint64_t take_count(const __u64 *counter, uint64_t *taken)
{
    uint64_t earlier = *taken;

    *taken = __atomic_load_n(counter, __ATOMIC_RELAXED);
    return *taken - earlier;
}

uint64_t uprobes_take_lost_records(struct uprobes *probes)
{
    return take_count(&probes->skeleton->bss->lost_records, &probes->lost_records);
}

uint64_t uprobes_take_lost_processes(struct uprobes *probes)
{
    return take_count(&probes->skeleton->bss->lost_processes, &probes->lost_processes);
}

uint16_t uprobes_losses_of(const struct uprobes *probes, uint64_t thread_or_goroutine)
{
    return (uint16_t)__atomic_load_n(
        &probes->skeleton->bss->losses[thread_or_goroutine % CALLS_LOSS_SLOTS], __ATOMIC_RELAXED);
}
