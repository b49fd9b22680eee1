/* What an event is thought to cost outside its tracepoints, for BPF programs and the analysis. */
#pragma once

/* In a virtual machine, most of a short interrupt or fault is the exit to the host. */
#define HIDDEN_INTERRUPT_FACTOR 10
#define HIDDEN_FAULT_FACTOR 2
/* The most for one event, unless gaps show more. */
#define OVERHEAD_MOST_NS 40000UL
