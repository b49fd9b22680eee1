#include "output/html/culprit_index.h"

#include <errno.h>

struct index_key {
    struct culprit_key culprit;
    uint64_t pid;
};

static struct index_key key_of(const struct culprit_index *index, const struct culprit *culprit)
{
    return (struct index_key){culprit_key_of(culprit), index->by_pid ? culprit->pid : 0};
}

int culprit_index_find(const struct culprit_index *index, const struct culprit *culprit)
{
    struct index_key key = key_of(index, culprit);
    const int *number = index->list.count ? map_find(&index->numbers, &key) : NULL;

    return number ? *number : -ENOENT;
}

int culprit_index_add(struct culprit_index *index, const struct culprit *culprit)
{
    struct index_key key = key_of(index, culprit);
    int known = culprit_index_find(index, culprit);

    if (known >= 0)
        return known;
    if (!index->numbers.key_size)
        index->numbers = MAP_OF(struct index_key, int);
    if (vector_push(&index->list, *culprit))
        return -ENOMEM;
    int *number = map_insert(&index->numbers, &key);
    if (!number) {
        index->list.count--;
        return -ENOMEM;
    }
    *number = (int)index->list.count - 1;
    return *number;
}

void culprit_index_free(struct culprit_index *index)
{
    vector_free(&index->list);
    map_free(&index->numbers);
}
