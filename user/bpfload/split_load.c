#include "bpfload/split_load.h"

#include <errno.h>

#include "base/cpu_mask.h"
#include "base/thread.h"

/* The tp_btf programs are few, but libbpf parses the kernel's BTF for them: about half the work. */
static int share_of(const struct bpf_program *program)
{
    return bpf_program__type(program) != BPF_PROG_TYPE_TRACING;
}

static void hand_over_programs(struct split_load *split, struct bpf_object_skeleton *skeleton)
{
    for (int i = 0; i < skeleton->prog_cnt; i++) {
        const struct bpf_prog_skeleton *entry = &skeleton->progs[i];
        struct bpf_program *original = *entry->prog;

        for (int share = 0; share < SPLIT_LOAD_SHARES; share++) {
            struct bpf_program *twin =
                bpf_object__find_program_by_name(split->copies[share], entry->name);
            bool takes_it = bpf_program__autoload(original) && share == share_of(original);

            bpf_program__set_autoload(twin, takes_it);
            if (takes_it)
                *entry->prog = twin;
        }
        bpf_program__set_autoload(original, false);
    }
}

static int load_share(struct bpf_object *copy, const struct bpf_object *original)
{
    struct bpf_map *twin = NULL;
    struct bpf_map *map = NULL;

    bpf_object__for_each_map(map, original)
    {
        twin = bpf_object__next_map(copy, twin);
        int error = bpf_map__reuse_fd(twin, bpf_map__fd(map));

        if (error)
            return error;
    }
    return bpf_object__load(copy);
}

struct errand {
    struct bpf_object *copy;
    const struct bpf_object *original;
    int error;
};

static void *run_errand(void *context)
{
    struct errand *errand = context;

    errand->error = load_share(errand->copy, errand->original);
    return NULL;
}

/* The thread starts on its CPU, since it could not even move while the caller holds this one. */
static bool start_thread(pthread_t *thread, struct errand *errand, int cpu)
{
    struct cpu_mask cpus = {0};

    cpu_mask_add(&cpus, cpu);
    return !thread_start(thread, &(struct thread_options){.cpus = &cpus}, run_errand, errand);
}

int split_load(struct split_load *split, struct bpf_object_skeleton *skeleton,
               const struct bpf_object_open_opts *opening, int second_cpu)
{
    pthread_t thread;

    for (int share = 0; share < SPLIT_LOAD_SHARES; share++) {
        split->copies[share] = bpf_object__open_mem(skeleton->data, skeleton->data_sz, opening);
        if (!split->copies[share])
            return -errno;
    }
    hand_over_programs(split, skeleton);
    int error = bpf_object__load_skeleton(skeleton);

    if (error)
        return error;
    struct errand errand = {.copy = split->copies[1], .original = *skeleton->obj};
    bool in_parallel = start_thread(&thread, &errand, second_cpu);

    error = load_share(split->copies[0], *skeleton->obj);
    if (in_parallel)
        pthread_join(thread, NULL);
    else
        run_errand(&errand);
    return error ?: errand.error;
}

void split_load_close(struct split_load *split)
{
    for (int share = 0; share < SPLIT_LOAD_SHARES; share++)
        bpf_object__close(split->copies[share]);
    *split = (struct split_load){0};
}
