#include "bpfload/map_array.h"

#include <bpf/bpf.h>

#define KERNEL_ENOTSUPP 524

int map_array_fill(int array_fd, const uint32_t *indices, const int *fds, size_t count)
{
    int error = bpf_map_update_batch(array_fd, indices, fds, &(__u32){(__u32)count}, NULL);

    if (error != -KERNEL_ENOTSUPP)
        return error;
    /* Before Linux 5.19, an array of maps takes no batch. */
    error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = bpf_map_update_elem(array_fd, &indices[i], &fds[i], BPF_ANY);
    return error;
}
