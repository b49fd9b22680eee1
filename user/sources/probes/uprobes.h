/* The kernel's side of the probes: bpf/calls, its uprobes and its ring. Only opening logs. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "call_record.h"

#define EVERY_PROCESS (-1)

struct uprobes;

/* An instruction in a file. */
struct probe_place {
    int file;
    uint64_t offset;
    uint64_t semaphore_offset; /* of a counter that the kernel raises meanwhile, or 0 */
};

/* `label` has CALLS_LABEL_SIZE bytes, or is NULL. Returns 0, or an error that ends the drain. */
typedef int (*call_record_fn)(void *context, const struct call_record *record, const char *label);

int uprobes_open(struct uprobes **probes);
void uprobes_close(struct uprobes *probes);

/* Hits are reported for these processes and their later children. */
int uprobes_add_process(struct uprobes *probes, pid_t pid);
void uprobes_remove_process(struct uprobes *probes, pid_t pid);
/* Shared with the kernel. `site` is below CALLS_MAX_SITES. */
struct site_plan *uprobes_plan(struct uprobes *probes, uint32_t site);
/*
 * Puts a breakpoint in the process of one thread, for as long as that thread lives, or in
 * EVERY_PROCESS that maps the file. Returns a descriptor that holds it, or a negative errno.
 */
int uprobes_attach(struct uprobes *probes, uint32_t site, const struct probe_place *place,
                   pid_t tid);
/* No later hit is reported. */
void uprobes_stop(struct uprobes *probes);

int uprobes_drain(struct uprobes *probes, call_record_fn on_record, void *context);
unsigned uprobes_fill_percent(const struct uprobes *probes);
/* These two count from when they were last asked. */
uint64_t uprobes_take_lost_records(struct uprobes *probes);
uint64_t uprobes_take_lost_processes(struct uprobes *probes);
/* Where the kernel keeps the start of the thread's latest call, and what that clock reads beyond
 * ours. */
const volatile uint64_t *uprobes_open_call(const struct uprobes *probes, uint32_t tid,
                                           int64_t *clock_offset_ns);
uint16_t uprobes_losses_of(const struct uprobes *probes, uint64_t thread_or_goroutine);
