/* The tracer's samples of code: asking for one, and what reading them takes. */
#pragma once

#include "sources/spans/cpu_logs.h"
#include "sources/spans/tracer.h"

const struct cpu_logs *tracer_logs(const struct tracer *tracer);
/* What our clock reads beyond that of the logs. */
int64_t tracer_clock_offset_ns(const struct tracer *tracer);
/*
 * Interrupts the CPU for a sample, if that thread runs there outside every traced event. The sample
 * stands for the time from `since_ns` on. One thread besides the collector may call it.
 */
void tracer_ask_for_sample(const struct tracer *tracer, unsigned cpu, uint32_t tid,
                           uint64_t since_ns);
/* These two take the names table of the drains. */
const char *tracer_kernel_function(struct tracer *tracer, struct names *names, uint64_t address);
const char *tracer_syscall_name(struct tracer *tracer, struct names *names, int number);
