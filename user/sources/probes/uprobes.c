#include "sources/probes/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/log.h"
#include "bpfload/kernel_btf.h"
#include "bpfload/loader.h"
#include "bpfload/refusal.h"
#include "bpfload/rings.h"
#include "bpfload/slim_btf.h"
#include "calls.skel.h"
#include "host/perf_event.h"
#include "host/process_ids.h"
#include "host/small_file.h"

#define SEMAPHORE_SHIFT 32 /* in the uprobe event's config */

#define ATTACH_UPROBE_MULTI 48

/* The kernel closes perf events one after the other, and links (Linux 6.6) side by side. */
enum attachment {
    BY_EVENT,
    BY_LINK,
    ATTACHMENT_COUNT
};

/* The part of union bpf_attr for such a link. Older headers and libbpf 1.1 lack it. */
struct multi_link_attributes {
    uint32_t program;
    uint32_t target;
    uint32_t attach_type;
    uint32_t link_flags;
    uint64_t path;
    uint64_t offsets;
    uint64_t semaphores;
    uint64_t cookies;
    uint32_t count;
    uint32_t flags;
    int32_t pid;
    uint32_t padding;
};

struct uprobes {
    struct calls_bpf *skeleton;
    struct rings *rings;
    bool has_links;
    int programs[ATTACHMENT_COUNT][CALLS_MAX_SITES]; /* 0 until the site is attached */
    int64_t event_type;
    uint64_t lost_records;
    uint64_t lost_processes;
    uint64_t clock_offset_ns;
    call_record_fn on_record;
    void *context;
};

/* A copy tells the site on every kernel. Attach cookies, which would too, came in Linux 5.15. */
static int load_copy(const struct bpf_program *program, uint32_t site, enum attachment way)
{
    struct bpf_prog_load_opts options = {
        .sz = sizeof(options), .expected_attach_type = way == BY_LINK ? ATTACH_UPROBE_MULTI : 0};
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
                           count, &options);
    free(code);
    return fd;
}

static int program_for(struct uprobes *probes, uint32_t site, enum attachment way)
{
    int *program = &probes->programs[way][site];

    if (*program <= 0)
        *program = load_copy(probes->skeleton->progs.site_hit, site, way);
    return *program;
}

static int create_link(int program, const char *path, const struct probe_place *place, pid_t pid)
{
    struct multi_link_attributes attributes = {.program = (uint32_t)program,
                                               .attach_type = ATTACH_UPROBE_MULTI,
                                               .path = (uintptr_t)path,
                                               .offsets = (uintptr_t)&place->offset,
                                               .semaphores = (uintptr_t)&place->semaphore_offset,
                                               .count = 1,
                                               .pid = pid};
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    return fd < 0 ? -errno : (int)fd;
}

/* The first kernels with links took a pid for one thread. The fix also refuses a negative pid. */
static bool has_good_links(struct uprobes *probes)
{
    int program = program_for(probes, 0, BY_LINK);
    struct probe_place place = {0};

    return program >= 0 && create_link(program, "/", &place, 0) == -EBADF &&
           create_link(program, "/", &place, -1) == -EINVAL;
}

static int load(struct uprobes *probes)
{
    loader_prepare();
    probes->clock_offset_ns = (uint64_t)process_own_clock_offset_ns();
    struct slim_btf types = slim_btf_open();

    probes->skeleton = calls_bpf__open_opts(slim_btf_options(&types));
    int error = probes->skeleton ? slim_btf_fill(&types, probes->skeleton->obj) : -errno;
    kernel_btf_release();
    if (!error && probes->skeleton) {
        probes->skeleton->rodata->pid_namespace = process_own_pid_namespace();
        error = calls_bpf__load(probes->skeleton);
    }
    slim_btf_close(&types);
    if (error)
        return error;
    probes->has_links = has_good_links(probes);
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
        refusal_log(error);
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
    for (size_t way = 0; way < ATTACHMENT_COUNT; way++)
        for (size_t i = 0; i < CALLS_MAX_SITES; i++)
            if (probes->programs[way][i] > 0)
                close(probes->programs[way][i]);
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

static int open_event(const struct uprobes *probes, int program, const char *path,
                      const struct probe_place *place, pid_t tid)
{
    struct perf_event_attr attr = {.type = (uint32_t)probes->event_type,
                                   .config = place->semaphore_offset << SEMAPHORE_SHIFT,
                                   .uprobe_path = (uintptr_t)path,
                                   .probe_offset = place->offset};
    int fd = perf_event_open(attr, tid, tid == EVERY_PROCESS ? 0 : -1, -1);

    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

int uprobes_attach(struct uprobes *probes, uint32_t site, const struct probe_place *place,
                   pid_t tid)
{
    bool is_main_thread = tid == EVERY_PROCESS || syscall(SYS_tgkill, tid, tid, 0) == 0;
    enum attachment way = probes->has_links && is_main_thread ? BY_LINK : BY_EVENT;
    int program = program_for(probes, site, way);
    char path[32];

    if (program < 0)
        return program;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", place->file);
    return way == BY_LINK ? create_link(program, path, place, MAX(tid, 0))
                          : open_event(probes, program, path, place, tid);
}

void uprobes_stop(struct uprobes *probes)
{
    __atomic_store_n(&probes->skeleton->bss->is_stopped, true, __ATOMIC_SEQ_CST);
}

/* BPF cannot fault a page in. Text that the process has never touched is likely still there. */
static const char *complete_label(const struct call_record *record, const char *label,
                                  char text[CALLS_LABEL_SIZE])
{
    struct unread_label unread;

    memcpy(&unread, label, sizeof(unread));
    if (unread.zero || !unread.address)
        return label;
    memset(text, 0, CALLS_LABEL_SIZE);
    process_vm_readv((pid_t)record->tid, &(struct iovec){text, CALLS_LABEL_SIZE - 1}, 1,
                     &(struct iovec){(void *)unread.address, CALLS_LABEL_SIZE - 1}, 1, 0);
    return text;
}

static int decode_record(void *context, const void *bytes, size_t size)
{
    const struct uprobes *probes = context;
    struct call_record record = *(const struct call_record *)bytes;
    const char *label = (const char *)bytes + sizeof(record);
    char text[CALLS_LABEL_SIZE];

    record.time_ns += probes->clock_offset_ns;
    return probes->on_record(probes->context, &record,
                             size > sizeof(record) ? complete_label(&record, label, text) : NULL);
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

const volatile uint64_t *uprobes_open_call(const struct uprobes *probes, uint32_t tid,
                                           int64_t *clock_offset_ns)
{
    *clock_offset_ns = -(int64_t)probes->clock_offset_ns;
    return (const uint64_t *)&probes->skeleton->bss->open_calls[tid % CALLS_OPEN_SLOTS].since_ns;
}
