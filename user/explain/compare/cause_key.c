#include "explain/compare/cause_key.h"

#include <string.h>

#include "base/text.h"

static const char *task_family(const char *task, struct names *names)
{
    const char *slash = task ? strchr(task, '/') : NULL;

    if (slash && slash != task &&
        (text_starts_with(task, "kworker/") || !slash[1 + strspn(slash + 1, "0123456789")]))
        return names_intern_bytes(names, task, slash - task);
    return names_intern(names, task);
}

struct culprit_key cause_key_of(const struct culprit *cause, struct names *names)
{
    const struct culprit *culprit = culprit_root(cause);
    bool names_task = culprit->kind == KIND_PREEMPT || culprit->kind == KIND_TRANSPORT;
    /* Its callback has a different name in each kernel. */
    bool is_tick = text_equal(culprit->name, NAME_SCHEDULER_TICK);
    const char *name =
        names_task ? task_family(culprit->name, names) : names_intern(names, culprit->name);

    /* Another thread's sleep or code is not the same cause as the traced thread's own. */
    if (cause->root && cause->root->hop->waiter && cause->root->hop->comm && name &&
        (culprit->kind == KIND_BLOCKED || (culprit->kind == KIND_CODE && !culprit->detail)))
        name = names_format(names, "%s in %s", name, task_family(cause->root->hop->comm, names));
    return (struct culprit_key){
        .name = name,
        .detail = is_tick ? NULL : names_intern(names, culprit->detail),
        .source = task_family(culprit->source, names),
        .kind = culprit->kind,
        .participant = culprit->participant,
        .self = culprit->self,
    };
}

struct culprit cause_key_culprit(const struct culprit_key *key)
{
    return (struct culprit){
        .name = key->name,
        .detail = key->detail,
        .source = key->source,
        .kind = (uint8_t)key->kind,
        .participant = key->participant,
        .self = key->self,
    };
}
