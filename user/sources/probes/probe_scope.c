#include "sources/probes/probe_scope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/map.h"
#include "host/live_thread.h"
#include "host/object_path.h"
#include "host/process_ids.h"
#include "host/process_maps.h"
#include "host/process_tree.h"

#define KERNEL_ENOTSUPP 524
/* The threads of a process that exits go in any order, within this time. That is no gap. */
#define EXIT_NS (100 * NS_PER_MS)

struct link {
    int fd;
    const struct probe_file *file;
};

NAMED_VECTOR(links, struct link);

struct process {
    struct links links;
    struct map returns; /* by address: since when it has a probe */
    uint64_t gap_ns;    /* since when it lacks probes, or 0 */
    pid_t holder;       /* the thread that its probes were attached to */
};

struct probe_scope {
    struct uprobes *probes;
    struct probe_sites *sites;
    struct scope_hooks hooks;
    struct link_closer *closer;
    struct links wide;
    struct map processes;
    bool has_gaps;
};

struct probe_scope *probe_scope_new(struct uprobes *probes, struct probe_sites *sites,
                                    struct link_closer *closer, const struct scope_hooks *hooks)
{
    struct probe_scope *scope = malloc(sizeof(*scope));

    if (scope)
        *scope = (struct probe_scope){.probes = probes,
                                      .sites = sites,
                                      .hooks = *hooks,
                                      .closer = closer,
                                      .processes = MAP_OF(pid_t, struct process)};
    return scope;
}

static void release(struct probe_scope *scope, struct links *links)
{
    vector_for_each (link, links)
        link_closer_add(scope->closer, link->fd);
    vector_free(links);
}

void probe_scope_free(struct probe_scope *scope)
{
    size_t cursor = 0;

    if (!scope)
        return;
    release(scope, &scope->wide);
    for (struct process *process; (process = map_next(&scope->processes, &cursor, NULL));) {
        release(scope, &process->links);
        map_free(&process->returns);
    }
    map_free(&scope->processes);
    free(scope);
}

int probe_explain_attach(int error, const char *what)
{
    if (error == -KERNEL_ENOTSUPP || error == -ENOTSUP)
        return log_failure(error, "cannot probe %s: the kernel refuses that instruction", what);
    return log_failure(error, "cannot probe %s: %s%s", what, strerror(-error),
                       error == -EACCES || error == -EPERM
                           ? "; many kernels want CAP_SYS_ADMIN for uprobes: use sudo, or marks"
                           : "");
}

static int attach(struct probe_scope *scope, const struct probe_site *site, pid_t tid,
                  struct links *links)
{
    if (vector_reserve(links, links->count + 1))
        return -ENOMEM;
    int fd = uprobes_attach(scope->probes, site->number, &site->place, tid);
    if (fd >= 0)
        links->items[links->count++] = (struct link){fd, site->file};
    return MIN(fd, 0);
}

static int attach_all(struct probe_scope *scope, pid_t tid, bool starts, struct links *links,
                      const struct probe_site **failed)
{
    vector_for_each (site, &scope->sites->list) {
        if ((*site)->plan.is_start != starts || (*site)->file->is_wide != (tid == EVERY_PROCESS) ||
            (*site)->roles.since_ns == UINT64_MAX)
            continue;
        int error = attach(scope, *site, tid, links);
        if (error) {
            *failed = *site;
            return error;
        }
    }
    return 0;
}

/* Where calls start comes last, so that no call is left open for want of a probe on its exit. */
static int attach_process(struct probe_scope *scope, pid_t pid, struct process *process,
                          const struct probe_site **failed)
{
    pid_t holder = live_thread_of(pid);

    if (live_thread_has_exited(holder))
        return -ESRCH;
    if (process->links.count) {
        release(scope, &process->links);
        link_closer_wait(scope->closer); /* or each hit could come twice */
    }
    process->holder = holder;
    return attach_all(scope, process->holder, false, &process->links, failed)
               ?: attach_all(scope, process->holder, true, &process->links, failed);
}

static struct process *find_or_add(struct probe_scope *scope, pid_t pid)
{
    struct process *process = map_insert(&scope->processes, &pid);

    if (process && !process->returns.key_size)
        process->returns = MAP_OF(uint64_t, uint64_t);
    return process;
}

static int add_process(void *context, pid_t pid)
{
    struct probe_scope *scope = context;
    int error = find_or_add(scope, pid) ? uprobes_add_process(scope->probes, pid) : -ENOMEM;

    return error ?: scope->hooks.on_process(scope->hooks.context, pid);
}

int probe_scope_add(struct probe_scope *scope, pid_t pid)
{
    int error = add_process(scope, pid) ?: process_each_descendant(pid, add_process, scope);

    return error ? log_failure(error, "cannot follow process %d: %s", pid, strerror(-error)) : 0;
}

static bool is_child(const struct probe_scope *scope, pid_t pid)
{
    struct process_ids ids;

    return pid != getpid() && !process_ids_read(pid, &ids) &&
           map_find(&scope->processes, &ids.parent);
}

/* Overlay file systems show another device, and put the layer in an inode's high bits. */
static int narrow_if_mapped(void *sites, const struct file_mapping *mapping)
{
    vector_for_each (file, &((struct probe_sites *)sites)->files)
        if (mapping->executable && (uint32_t)mapping->inode == (uint32_t)(*file)->status.st_ino)
            (*file)->is_wide = false;
    return 0;
}

static int look_at_stranger(void *context, int folder UNUSED, int pid)
{
    struct probe_scope *scope = context;

    if (!map_find(&scope->processes, &pid) && !is_child(scope, pid))
        process_maps_each((uint32_t)pid, narrow_if_mapped, scope->sites);
    return 0;
}

static int explain_site(int error, const struct probe_site *site)
{
    char what[PATH_MAX + 32] = "the process";

    if (site)
        snprintf(what, sizeof(what), "%s at 0x%" PRIx64, site->file->name, site->address);
    return probe_explain_attach(error, what);
}

int probe_scope_attach(struct probe_scope *scope)
{
    const struct probe_site *failed = NULL;
    const pid_t *pid = NULL;
    size_t cursor = 0;

    vector_for_each (file, &scope->sites->files)
        (*file)->is_wide = true;
    vector_for_each (site, &scope->sites->list)
        *uprobes_plan(scope->probes, (*site)->number) = (*site)->plan;
    int error = process_each_number("/proc", look_at_stranger, scope);
    error = error ?: attach_all(scope, EVERY_PROCESS, false, &scope->wide, &failed);
    for (struct process *process;
         !error && (process = map_next(&scope->processes, &cursor, (const void **)&pid));) {
        error = attach_process(scope, *pid, process, &failed);
        if (error == -ESRCH) /* its exit is in the ring */
            error = 0;
    }
    error = error ?: attach_all(scope, EVERY_PROCESS, true, &scope->wide, &failed);
    error = error ?: limits_check_spare_files();
    return error ? explain_site(error, failed) : 0;
}

static void open_gap(struct probe_scope *scope, struct process *process, uint64_t time_ns)
{
    process->gap_ns = process->gap_ns ?: time_ns;
    scope->has_gaps = true;
}

static bool has_narrow_start(const struct probe_scope *scope)
{
    vector_for_each (site, &scope->sites->list)
        if ((*site)->plan.is_start && !(*site)->file->is_wide)
            return true;
    return false;
}

static int close_gap(struct probe_scope *scope, pid_t pid, struct process *process)
{
    bool has_gap = process->gap_ns != 0;

    process->gap_ns = 0;
    return has_gap && has_narrow_start(scope) ? scope->hooks.on_gap(scope->hooks.context, pid) : 0;
}

int probe_scope_note(struct probe_scope *scope, const struct call_record *record)
{
    pid_t pid = (pid_t)record->pid;
    struct process *process = find_or_add(scope, pid);

    if (!process)
        return -ENOMEM;
    if (record->site == CALLS_EXEC)
        map_free(&process->returns);
    if ((record->site == CALLS_FORK && !process->holder) ||
        (record->site == CALLS_THREAD_EXIT && process->holder == (pid_t)record->tid))
        open_gap(scope, process, record->time_ns);
    if (record->site != CALLS_PROCESS_EXIT)
        return 0;
    bool is_gap = !process->holder || record->time_ns > process->gap_ns + EXIT_NS;
    int error = is_gap ? close_gap(scope, pid, process) : 0;
    release(scope, &process->links);
    map_free(&process->returns);
    map_remove(&scope->processes, &pid);
    return error;
}

/* A stranger has begun to run a file that only ours ran before. */
static void narrow(struct probe_scope *scope, struct probe_file *file)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = 0;
    size_t cursor = 0;

    for (size_t i = 0; i < scope->wide.count; i++) {
        if (scope->wide.items[i].file == file)
            link_closer_add(scope->closer, scope->wide.items[i].fd);
        else
            scope->wide.items[kept++] = scope->wide.items[i];
    }
    scope->wide.count = kept;
    file->is_wide = false;
    for (struct process *process; (process = map_next(&scope->processes, &cursor, NULL));) {
        release(scope, &process->links);
        open_gap(scope, process, now_ns);
    }
    link_closer_wait(scope->closer);
}

static int mend_gaps(struct probe_scope *scope)
{
    const struct probe_site *failed = NULL;
    const pid_t *pid = NULL;
    size_t cursor = 0;
    int error = 0;

    scope->has_gaps = false;
    for (struct process *process;
         !error && (process = map_next(&scope->processes, &cursor, (const void **)&pid));) {
        if (!process->gap_ns)
            continue;
        pid_t holder = process->holder;
        int outcome = attach_process(scope, *pid, process, &failed);
        if (outcome)
            release(scope, &process->links);
        if (outcome == -ESRCH) {
            process->holder = holder;
            scope->has_gaps = true;
        } else {
            error = close_gap(scope, *pid, process);
        }
    }
    return error;
}

int probe_scope_update(struct probe_scope *scope)
{
    int error = scope->has_gaps ? mend_gaps(scope) : 0;

    /* Last, so that a drain takes the hits of the old probes before the gap is closed. */
    vector_for_each (site, &scope->sites->list)
        if ((*site)->file->is_wide &&
            uprobes_plan(scope->probes, (*site)->number)->was_hit_by_stranger)
            narrow(scope, (*site)->file);
    return error;
}

struct return_search {
    struct probe_sites *sites;
    pid_t pid;
    uint64_t address;
    struct probe_site *site;
};

static int find_return_site(void *context, const struct file_mapping *mapping)
{
    struct return_search *search = context;
    struct probe_file *file = NULL;
    struct probe_site *site = NULL;
    char path[PATH_MAX];
    uint64_t address = 0;

    if (search->address < mapping->start || search->address >= mapping->end)
        return 0;
    if (mapping->executable && mapping->inode &&
        !object_path_of_mapping(search->pid, mapping, path) &&
        !probe_sites_file(search->sites, path, &file) &&
        elf_image_address_of(file->code.image, search->address - mapping->start + mapping->offset,
                             &address) &&
        !probe_sites_after_call(search->sites, file, address, &site))
        search->site = site;
    return -EEXIST;
}

static int attach_late(struct probe_scope *scope, struct probe_site *site)
{
    size_t cursor = 0;

    *uprobes_plan(scope->probes, site->number) = site->plan;
    if (site->file->is_wide)
        return attach(scope, site, EVERY_PROCESS, &scope->wide);
    for (struct process *process; (process = map_next(&scope->processes, &cursor, NULL));) {
        int error = process->gap_ns ? 0 : attach(scope, site, process->holder, &process->links);

        if (error && error != -ESRCH)
            return error;
    }
    return 0;
}

uint64_t probe_scope_watch_return(struct probe_scope *scope, pid_t pid, uint64_t address)
{
    struct process *process = map_find(&scope->processes, &pid);
    uint64_t *since_ns = process ? map_insert(&process->returns, &address) : NULL;
    struct return_search search = {scope->sites, pid, address, NULL};
    size_t known = scope->sites->list.count;

    if (!since_ns || *since_ns)
        return since_ns ? *since_ns : UINT64_MAX;
    process_maps_each((uint32_t)pid, find_return_site, &search);
    if (scope->sites->list.count > known && search.site)
        search.site->roles.since_ns = attach_late(scope, search.site) ? UINT64_MAX : clock_now_ns();
    *since_ns = search.site ? MAX(search.site->roles.since_ns, 1) : UINT64_MAX;
    return *since_ns;
}
