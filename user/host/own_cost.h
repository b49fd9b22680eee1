/* What this process costs its host. */
#pragma once

#include <stdint.h>

uint64_t own_resident_bytes(void);
/* The run time of its BPF programs. The kernel keeps it only while BPF statistics are on. */
uint64_t own_bpf_run_ns(void);
