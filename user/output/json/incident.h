/* An outlier of `watch` as one line, of text or of JSON. */
#pragma once

#include <stdio.h>

#include "model/report.h"
#include "model/workload.h"

#define KIND_NAME_UNEXPLAINED "unexplained"

/* "2026-03-01T03:12:45.123456Z" */
struct timestamp {
    char text[40];
};

struct incident {
    const char *series;
    const char *comm; /* of its thread; may be "" */
    const struct workload *workload;
    const struct outlier *outlier;
    const struct report *hosts; /* has the participants */
    struct timestamp time;
};

/* Since the start. */
struct incident_totals {
    uint64_t incidents;
    uint64_t suppressed;
    uint64_t excess_ns;
    uint64_t worst_ns;
    struct losses losses;
};

/* The wall-clock time of an instant of clock_now_ns(). */
struct timestamp timestamp_of(uint64_t instant_ns);
/* The largest cause, or NULL if more than that is unexplained. */
const struct culprit *incident_culprit(const struct outlier *outlier);

/* `suppressed` incidents got no line since the last one. */
void incident_write_text(FILE *out, const struct incident *incident, uint64_t suppressed);
void incident_write_json(FILE *out, const struct incident *incident,
                         const struct incident_totals *totals);
void incident_write_summary_text(FILE *out, const struct incident_totals *totals);
void incident_write_summary_json(FILE *out, const struct incident_totals *totals);
