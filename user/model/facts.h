/* Settings and host properties, as text by key. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "model/event.h"
#include "model/names.h"

/* The keys that the analysis and the reports read. Others are carried along. */
#define FACT_COMMAND "command"     /* "run", "trace", "count", "profile", "watch" */
#define FACT_TRANSPORT "transport" /* "verbs", "shm", "spin", "marks", "uprobes", ... */
#define FACT_LOAD "load_bits_per_second"
#define FACT_HEADLINE "headline" /* the first line of the report: device, operation, CPUs */
#define FACT_ERROR "error"       /* why the run failed */
#define FACT_HOSTNAME "hostname"
#define FACT_KERNEL "kernel"
#define FACT_CPU "cpu"                   /* the CPU list that the loop ran on */
#define FACT_MOVED_TO_CPU "moved_to_cpu" /* where the loop went from there */
#define FACT_TRACED "traced"             /* "yes" once the span tracer runs */
#define FACT_UNTRACED "untraced"         /* why it does not, with the fix */
#define FACT_SOURCES "sources"           /* the event sources that it traces, joined by ',' */
#define FACT_MISSING "missing"           /* what this kernel has no tracepoints for */
#define FACT_GENERATED "generated"       /* spans that the kernel made */
#define FACT_DELIVERED "delivered"       /* spans that reached the collector */

struct facts {
    VECTOR(struct fact) list;
};

int facts_set(struct facts *facts, struct fact fact);
/* NULL if absent. */
const char *facts_get(const struct facts *facts, const char *key);
int64_t facts_get_number(const struct facts *facts, const char *key, int64_t fallback);
void facts_free(struct facts *facts);

/* A sink, with the table that its strings must come from. */
struct feed {
    struct sink sink;
    struct names *names;
};

int feed_fact(const struct feed *feed, unsigned participant, const char *key, const char *format,
              ...) PRINTF_LIKE(4);
int feed_row(const struct feed *feed, const struct row *row);
int feed_loss(const struct feed *feed, unsigned participant, struct loss loss);
int feed_note(const struct feed *feed, unsigned participant, const char *format, ...)
    PRINTF_LIKE(3);
