/* One participant's recent spans, gaps, samples and losses, by thread and by CPU, on its own clock.
 */
#pragma once

#include "base/map.h"
#include "explain/evidence.h"
#include "model/report.h"

/* Beyond this many entries the oldest are forgotten, and what needed them is incomplete. */
#define HISTORY_LIMIT (1U << 18)

struct lane;

struct history {
    struct map lanes;
    struct lane *last_lane;
    VECTOR(struct loss) losses;
    size_t count;
    uint64_t forgotten_ns;
    uint16_t participant;
};

/* A stretch of one thread's time. `shift_ns`, added to the participant's clock, gives the local
 * one. */
struct window {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t shift_ns;
    uint32_t tid;
    bool is_open; /* the spans that were still going on belong to it */
};

void history_init(struct history *history, unsigned participant);
void history_free(struct history *history);

int history_add_span(struct history *history, const struct span *span);
int history_add_gap(struct history *history, const struct gap *gap);
int history_add_sample(struct history *history, const struct sample *sample);
int history_add_loss(struct history *history, const struct loss *loss);
/* Drops what ended before this instant. */
void history_forget(struct history *history, uint64_t before_ns);

/* These append. A gap that crosses the window's edge comes with all of its spans. */
int history_gather(struct history *history, struct window window, struct timeline *out);
/* What is known of a thread that was waited for. */
int history_gather_waited(struct history *history, struct window window, struct timeline *out);
int history_gather_samples(struct history *history, struct window window, struct sample_list *out);
enum missing history_misses(const struct history *history, struct window window);
