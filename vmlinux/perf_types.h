/* What lies behind the context of a perf_event program. */
#pragma once

#include "types.h"

#define PERF_SAMPLE_ADDR (1U << 3)
#define PERF_SAMPLE_WEIGHT (1U << 14)
#define PERF_SAMPLE_DATA_SRC (1U << 15)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)
#define PERF_EFLAGS_EXACT (1U << 3)
#define PERF_THROTTLED (~0ULL)

struct perf_event_attr {
    __u64 sample_type;
    __u32 sample_stack_user;
    __u32 aux_watermark;
} KERNEL_TYPE;

struct hw_perf_event {
    __u64 interrupts;
} KERNEL_TYPE;

struct perf_event {
    struct perf_event_attr attr;
    struct hw_perf_event hw;
} KERNEL_TYPE;

union perf_sample_weight {
    __u64 full;
} KERNEL_TYPE;

union perf_mem_data_src {
    __u64 val;
} KERNEL_TYPE;

struct perf_sample_data {
    __u64 sample_flags;
    union perf_sample_weight weight;
    union perf_mem_data_src data_src;
} KERNEL_TYPE;

struct perf_sample_data___old {
    __u64 weight; /* before Linux 5.12 */
} KERNEL_TYPE;
