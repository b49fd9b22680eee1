#include "explain/compare/lost_time.h"

#include "base/macros.h"

static struct size_class *class_of(struct lost_time *lost, uint64_t ns)
{
    unsigned which = 0;

    for (uint64_t limit_ns = 1000; ns >= limit_ns && which < SIZE_CLASSES - 1; limit_ns *= 4)
        which++;
    return &lost->events[which];
}

void lost_time_add(struct lost_time *lost, unsigned slice, uint64_t start_ns, uint64_t ns)
{
    uint64_t end_ns = start_ns + ns;

    if (!ns)
        return;
    lost->slices.values[slice] += (double)ns;
    if (lost->latest.ns && start_ns < lost->latest.end_ns && end_ns > lost->latest.start_ns) {
        struct size_class *so_far = class_of(lost, lost->latest.ns);

        so_far->count--;
        so_far->ns -= (double)lost->latest.ns;
        start_ns = MIN(start_ns, lost->latest.start_ns);
        end_ns = MAX(end_ns, lost->latest.end_ns);
        ns += lost->latest.ns;
    }
    struct size_class *size = class_of(lost, ns);
    size->count++;
    size->ns += (double)ns;
    lost->latest.start_ns = start_ns;
    lost->latest.end_ns = end_ns;
    lost->latest.ns = ns;
}
