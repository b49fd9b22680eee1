/* Times the calls of functions in unmodified programs, with uprobes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct timed_call {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t function;
    uint32_t tid;
    uint16_t cpu;
};

struct call_probes;

/* Logs its failures. */
int call_probes_open(struct call_probes **probes);
void call_probes_close(struct call_probes *probes);

/*
 * The kernel judges an instruction only once its file is mapped, and after an exec it fails in
 * silence. This has it judged now, in our own process. Logs nothing.
 */
int call_probes_try(struct call_probes *probes, const char *path, uint64_t file_offset);
/*
 * Times every thread of one process, which may be about to exec. Calls come back under the number
 * `function`. Logs nothing.
 */
int call_probes_attach(struct call_probes *probes, pid_t pid, const char *path,
                       uint64_t file_offset, uint32_t function);
/* Restores the program's code. Calls that have ended can still be drained. */
void call_probes_detach(struct call_probes *probes);

/* `on_call` returns 0, or a negative errno that ends the drain. */
int call_probes_drain(struct call_probes *probes,
                      int (*on_call)(void *context, const struct timed_call *call), void *context);
unsigned call_probes_fill_percent(const struct call_probes *probes);
/* Calls lost since this was last asked. */
uint64_t call_probes_take_lost(struct call_probes *probes);
/* The start of the oldest call under way that began after `since_ns`, or 0. */
uint64_t call_probes_oldest_open(struct call_probes *probes, uint64_t since_ns);
