/* Reads the settings of this host that bear on jitter; model/host_keys.h lists them. */
#pragma once

#include <sys/types.h>

#include "base/cpu_mask.h"
#include "model/facts.h"

struct host_facts_options {
    const char *root;     /* NULL: this host; see topology_read */
    struct cpu_mask cpus; /* the measured ones; empty: those that `pid` may run on */
    pid_t pid;            /* the measured process or thread; 0: the caller; -1: none */
    bool thorough;        /* read every IRQ line and CPU of a large host, however long it takes */
};

/*
 * Sends FACT_HOSTNAME, FACT_KERNEL and every HOST_ key that can be read, in a few milliseconds and
 * with no privilege. Call it outside the measurement, once the thread has its CPU, its scheduling
 * policy and its locked memory. Fails only if the sink does.
 */
int host_facts_send(const struct host_facts_options *options, const struct feed *feed,
                    unsigned participant);
/* Equal in all containers and namespaces of one running kernel; 0 if unknown. `root` is "". */
uint64_t host_boot_hash(const char *root);
