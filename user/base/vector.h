/* A growable array. Zeroed means empty:  VECTOR(struct span) spans = {0}; */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VECTOR(type) NAMED_VECTOR(, type)

/* For a vector that is passed around:  NAMED_VECTOR(spans, struct span);  gives struct spans. */
#define NAMED_VECTOR(name, type)                                                                   \
    struct name {                                                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

int vector_resize(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
int vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* These two return 0 or -ENOMEM. */
#define vector_reserve(vector, needed)                                                             \
    ((needed) <= (vector)->capacity                                                                \
         ? 0                                                                                       \
         : vector_grow(&(vector)->items, &(vector)->capacity, needed, vector_item_size(vector)))

#define vector_push(vector, ...)                                                                   \
    ({                                                                                             \
        int push_error = vector_reserve(vector, (vector)->count + 1);                              \
        if (!push_error)                                                                           \
            (vector)->items[(vector)->count++] = (__VA_ARGS__);                                    \
        push_error;                                                                                \
    })

/* To a capacity that holds its items, and is not 0. A failure leaves it as it was. */
#define vector_shrink(vector, wanted)                                                              \
    ((void)vector_resize(&(vector)->items, &(vector)->capacity, wanted, vector_item_size(vector)))

#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare)              \
         : (void)0)

#define vector_free(vector)                                                                        \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
