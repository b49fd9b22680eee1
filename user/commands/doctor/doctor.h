/* Examines a host for `doctor`. It attaches nothing and changes nothing. */
#pragma once

#include <sys/types.h>

#include "base/cpu_mask.h"
#include "model/checkup.h"

struct doctor_options {
    struct cpu_mask cpus; /* empty: those of `pid`, or else the one that `run` would choose */
    pid_t pid;            /* whose quota and limits count; 0: the caller's */
};

/* Logs its failures. Call checkup_free even after one. */
int doctor_examine(const struct doctor_options *options, struct checkup *checkup);

/*
 * Its parts, which return 0 or -ENOMEM. `root` is "" for this host, or the folder of a simulated
 * one. The ports come after the facts and the jitter.
 */
int doctor_examine_jitter(const char *root, const struct doctor_options *options,
                          struct checkup *checkup);
int doctor_examine_ports(const char *root, struct checkup *checkup);
int doctor_examine_tracing(struct checkup *checkup);
