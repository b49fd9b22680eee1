#include "host/process_tree.h"

#include <errno.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/map.h"
#include "host/process_ids.h"

/* A tree that forks without pause would never be done. By then the visitor follows its forks. */
#define MAX_LOOKS 8

struct walk {
    struct map parents; /* of every process seen; 0 once it has been visited */
    int (*visit)(void *context, pid_t pid);
    void *context;
    bool has_visited;
};

static int learn_parent(void *context, UNUSED int folder, int pid)
{
    struct walk *walk = context;
    struct process_ids ids;

    if (pid == getpid() || map_find(&walk->parents, &pid) || process_ids_read(pid, &ids) ||
        !ids.parent)
        return 0;
    pid_t *parent = map_insert(&walk->parents, &pid);

    if (!parent)
        return -ENOMEM;
    *parent = ids.parent;
    return 0;
}

static int visit_children(struct walk *walk, bool *found)
{
    const void *key = NULL;
    size_t cursor = 0;
    int error = 0;

    for (pid_t *parent; !error && (parent = map_next(&walk->parents, &cursor, &key));) {
        const pid_t *grandparent = *parent ? map_find(&walk->parents, parent) : NULL;

        if (!grandparent || *grandparent)
            continue;
        *parent = 0;
        *found = walk->has_visited = true;
        error = walk->visit(walk->context, *(const pid_t *)key);
    }
    return error;
}

int process_each_descendant(pid_t pid, int (*visit)(void *context, pid_t pid), void *context)
{
    struct walk walk = {MAP_OF(pid_t, pid_t), visit, context, true};
    int error = map_insert(&walk.parents, &pid) ? 0 : -ENOMEM;

    for (int look = 0; look < MAX_LOOKS && walk.has_visited && !error; look++) {
        walk.has_visited = false;
        error = process_each_number("/proc", learn_parent, &walk);
        for (bool found = true; found && !error;) {
            found = false;
            error = visit_children(&walk, &found);
        }
    }
    map_free(&walk.parents);
    return error;
}
