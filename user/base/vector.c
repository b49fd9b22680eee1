#include "base/vector.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

int vector_resize(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    void *items = NULL;

    memcpy(&items, items_pointer, sizeof(items));
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = wanted;
    return 0;
}

int vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
    return vector_resize(items_pointer, capacity, MAX(needed, *capacity * 2), item_size);
}
