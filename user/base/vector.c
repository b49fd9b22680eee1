#include "base/vector.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

int vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = MAX(needed, *capacity * 2);
    void *items = NULL;

    memcpy(&items, items_pointer, sizeof(items));
    items = reallocarray(items, grown, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return 0;
}
