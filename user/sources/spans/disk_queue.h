/* Whose I/O a disk was busy with while a thread waited for it. */
#pragma once

#include "sources/spans/cpu_logs.h"

/* For the stretch of the sleep from `from_ns` on. No name unless one other task did most of it. */
struct record_task disk_queue_ahead(const struct cpu_logs *logs, const struct sleep_record *sleep,
                                    uint64_t from_ns);
