#include "sources/probes/call_probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/vector.h"
#include "bpfload/loader.h"
#include "bpfload/refusal.h"
#include "bpfload/rings.h"
#include "call_record.h"
#include "calls.skel.h"
#include "host/process_ids.h"

struct call_probes {
    struct calls_bpf *skeleton;
    struct rings *rings;
    VECTOR(struct bpf_link *) links;
    uint64_t lost;
    uint64_t clock_offset_ns;
    int (*on_call)(void *context, const struct timed_call *call);
    void *context;
    struct open_call open_calls[CALLS_MAX_OPEN];
    uint64_t open_since_ns[CALLS_MAX_OPEN];
};

static int load(struct call_probes *probes)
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
    return probes->rings ? rings_add(probes->rings, &(uint32_t){0}, 1, rings_default_bytes(1))
                         : -ENOMEM;
}

int call_probes_open(struct call_probes **probes)
{
    struct call_probes *made = calloc(1, sizeof(*made));
    int error = made ? load(made) : -ENOMEM;

    if (error) {
        call_probes_close(made);
        return log_failure(error, "%s", refusal_explain(error, (char[512]){0}, 512));
    }
    *probes = made;
    return 0;
}

void call_probes_close(struct call_probes *probes)
{
    if (!probes)
        return;
    call_probes_detach(probes);
    rings_free(probes->rings);
    calls_bpf__destroy(probes->skeleton);
    free(probes);
}

int call_probes_try(struct call_probes *probes, const char *path, uint64_t file_offset)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return -errno;
    void *code = mmap(NULL, file_offset + 1, PROT_READ, MAP_PRIVATE, file, 0);
    /* The return program ignores a call whose entry it has not seen. */
    struct bpf_link *link = bpf_program__attach_uprobe(probes->skeleton->progs.call_returned, false,
                                                       getpid(), path, file_offset);
    int error = link ? 0 : -errno;
    bpf_link__destroy(link);
    if (code != MAP_FAILED)
        munmap(code, file_offset + 1);
    close(file);
    return error;
}

int call_probes_attach(struct call_probes *probes, pid_t pid, const char *path,
                       uint64_t file_offset, uint32_t function)
{
    /* The return comes first, so that no call is left open for want of it. */
    struct bpf_program *programs[] = {probes->skeleton->progs.call_returned,
                                      probes->skeleton->progs.call_entered};

    if (vector_reserve(&probes->links, probes->links.count + ARRAY_SIZE(programs)))
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        struct bpf_uprobe_opts options = {
            .sz = sizeof(options), .bpf_cookie = function, .retprobe = i == 0};
        struct bpf_link *link =
            bpf_program__attach_uprobe_opts(programs[i], pid, path, file_offset, &options);

        if (!link)
            return -errno;
        probes->links.items[probes->links.count++] = link;
    }
    return 0;
}

void call_probes_detach(struct call_probes *probes)
{
    while (probes->links.count)
        bpf_link__destroy(probes->links.items[--probes->links.count]);
    vector_free(&probes->links);
}

static int decode_call(void *context, const void *bytes, size_t size UNUSED)
{
    const struct call_probes *probes = context;
    const struct call_record *record = bytes;
    struct timed_call call = {record->start_ns + probes->clock_offset_ns,
                              record->end_ns + probes->clock_offset_ns, record->function,
                              record->tid, (uint16_t)record->cpu};

    return probes->on_call(probes->context, &call);
}

int call_probes_drain(struct call_probes *probes,
                      int (*on_call)(void *context, const struct timed_call *call), void *context)
{
    probes->on_call = on_call;
    probes->context = context;
    long drained = rings_drain(probes->rings, decode_call, probes);
    return drained < 0 ? (int)drained : 0;
}

unsigned call_probes_fill_percent(const struct call_probes *probes)
{
    return rings_fill_percent(probes->rings);
}

uint64_t call_probes_take_lost(struct call_probes *probes)
{
    uint64_t earlier = probes->lost;

    probes->lost = __atomic_load_n(&probes->skeleton->bss->lost_calls, __ATOMIC_RELAXED);
    return probes->lost - earlier;
}

uint64_t call_probes_oldest_open(struct call_probes *probes, uint64_t since_ns)
{
    int map = bpf_map__fd(probes->skeleton->maps.open_calls);
    uint32_t count = CALLS_MAX_OPEN;
    uint32_t cursor = 0;
    uint64_t oldest_ns = 0;
    int error = bpf_map_lookup_batch(map, NULL, &cursor, probes->open_calls, probes->open_since_ns,
                                     &count, NULL);

    for (uint32_t i = 0; i < count && (!error || error == -ENOENT); i++) {
        uint64_t start_ns = probes->open_since_ns[i] + probes->clock_offset_ns;

        if (start_ns >= since_ns)
            oldest_ns = oldest_ns ? MIN(oldest_ns, start_ns) : start_ns;
        else if (count > CALLS_MAX_OPEN / 2) /* left by longjmp, or by a thread that was killed */
            bpf_map_delete_elem(map, &probes->open_calls[i]);
    }
    return oldest_ns;
}
