/* The kernel's reports of mmap, fork, exec and exit, through the buffers of dummy perf events. */
#pragma once

#include "base/cpu_mask.h"
#include "model/mapping.h"
#include "sources/sampler/perf_target.h"

struct space_watch;

/* Without targets it watches the whole host. Logs its failures. */
int space_watch_open(const struct perf_targets *targets, const struct cpu_mask *online,
                     bool with_data, struct space_watch **watch);
void space_watch_close(struct space_watch *watch);

/* Takes what the kernel has written, without a system call. Returns 0 or -ENOMEM. */
int space_watch_collect(struct space_watch *watch);
/* The next collected change up to an instant, or NULL. It lasts until the next collection. */
const struct space_change *space_watch_next(struct space_watch *watch, uint64_t until_ns);
uint64_t space_watch_lost(const struct space_watch *watch);
