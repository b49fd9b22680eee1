#include "bpfload/map_array.h"

#include <bpf/bpf.h>

#include "base/macros.h"
#include "base/thread.h"

#define KERNEL_ENOTSUPP 524
#define UPDATES_AT_ONCE 64

struct update {
    pthread_t thread;
    int array_fd;
    uint32_t index;
    int fd;
    int error;
    bool has_thread;
};

static void *run_update(void *context)
{
    struct update *update = context;

    update->error = bpf_map_update_elem(update->array_fd, &update->index, &update->fd, BPF_ANY);
    return NULL;
}

static int update_in_threads(int array_fd, const uint32_t *indices, const int *fds, size_t count)
{
    struct update updates[UPDATES_AT_ONCE];
    int error = 0;

    for (size_t i = 0; i < count; i++) {
        struct update *update = &updates[i];

        *update = (struct update){.array_fd = array_fd, .index = indices[i], .fd = fds[i]};
        update->has_thread =
            i + 1 < count &&
            !thread_start(&update->thread, &(struct thread_options){0}, run_update, update);
        if (!update->has_thread)
            run_update(update);
    }
    for (size_t i = 0; i < count; i++) {
        if (updates[i].has_thread)
            pthread_join(updates[i].thread, NULL);
        error = error ?: updates[i].error;
    }
    return error;
}

int map_array_fill(int array_fd, const uint32_t *indices, const int *fds, size_t count)
{
    int error = bpf_map_update_batch(array_fd, indices, fds, &(__u32){(__u32)count}, NULL);

    /* Before Linux 5.19, an array of maps takes no batch. */
    if (error != -KERNEL_ENOTSUPP)
        return error;
    error = 0;
    for (size_t done = 0; done < count && !error; done += UPDATES_AT_ONCE)
        error = update_in_threads(array_fd, indices + done, fds + done,
                                  MIN(count - done, UPDATES_AT_ONCE));
    return error;
}
