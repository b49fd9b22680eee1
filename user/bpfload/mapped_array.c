#include "bpfload/mapped_array.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "bpfload/loader.h"

int mapped_array_open(struct mapped_array *array, const struct bpf_map *map, int protection)
{
    int error = 0;
    char *values = loader_mmap(map, protection, &error);

    if (values)
        *array = (struct mapped_array){values, bpf_map__value_size(map), bpf_map__max_entries(map)};
    return error;
}

void mapped_array_close(struct mapped_array *array)
{
    if (array->values)
        munmap(array->values, array->value_size * array->count);
    *array = (struct mapped_array){0};
}
