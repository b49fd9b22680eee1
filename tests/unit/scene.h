/* Feeds a made-up run to the analysis. Each clock is `peer_skew_ns` ahead of the last. */
#pragma once

#include "explain/analysis.h"

#define US 1000ULL
#define MS (1000 * US)
#define SCENE_START (1000 * MS)

struct scene {
    struct names *names;
    struct analysis *analysis;
    struct series series;
    struct report report;
    uint64_t peer_skew_ns;
    bool peer_silent;
};

/* A fully traced host, and a series whose median is series.median_ns. */
void scene_open(struct scene *scene, struct series series, struct analysis_options options);
void scene_close(struct scene *scene);

/* The responder runs on the local host, and reads its clock. */
void scene_share_host(struct scene *scene, unsigned participant);
void scene_send(struct scene *scene, struct event event);
void scene_fact(struct scene *scene, unsigned participant, const char *key, const char *value);
/* All instants are on the local clock. A span goes to the participant's thread unless it is an
 * occupant.
 */
void scene_add(struct scene *scene, unsigned participant, struct span span);
void scene_span(struct scene *scene, unsigned participant, enum kind kind, const char *name,
                uint64_t start_ns, uint64_t end_ns);
void scene_gap(struct scene *scene, unsigned participant, uint64_t start_ns, uint64_t end_ns);
/* The thread waits while `task` runs: a gap, a wait and an occupant. */
void scene_preemption(struct scene *scene, unsigned participant, const char *task,
                      uint64_t start_ns, uint64_t end_ns);
void scene_iteration(struct scene *scene, unsigned participant, int64_t index, uint64_t start_ns,
                     uint64_t middle_ns, uint64_t end_ns, unsigned flags);
void scene_snapshot(struct scene *scene, uint64_t median_ns);
void scene_sync(struct scene *scene, unsigned participant, int64_t next_index,
                uint64_t keep_from_ns);

/* Ends the run, checks that every sum is exact, and returns its result. */
const struct result *scene_finish(struct scene *scene);
void assert_report_adds_up(const struct report *report);

/* The time that an outlier lays to this cause; a NULL name matches any. */
uint64_t blamed_ns(const struct outlier *outlier, unsigned participant, enum kind kind,
                   const char *name);
