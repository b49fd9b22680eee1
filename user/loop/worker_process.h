/* The inside of a worker. Only worker.c uses it. */
#pragma once

#include "loop/worker.h"

#define SMALLEST_PAGE 4096

struct worker_memory {
    struct loop_memory loop;
    struct engine engine;
    _Alignas(CACHE_LINE) uint64_t samples[];
};

/* Answers requests on `fd` until it closes. */
void worker_process_run(const struct worker_options *options, struct worker_memory *memory, int fd);
