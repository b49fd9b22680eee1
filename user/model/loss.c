#include "model/loss.h"

#include <stdio.h>

#include "base/format.h"
#include "base/macros.h"

static const struct {
    const char *key;
    const char *one; /* NULL where a count would mean nothing */
    const char *many;
    const char *rest;
    bool spares_budget;
} reasons[] = {
    [LOSS_UNSPECIFIED] = {"unspecified", "event", "events", .rest = "lost"},
    [LOSS_RING_FULL] = {"ring_full", "event", "events", .rest = "lost to a full ring buffer"},
    [LOSS_PROGRAM_SKIPPED] = {"program_skipped", "event", "events", "lost to a skipped BPF program",
                              true},
    [LOSS_SWITCH_MISSED] = {"switch_missed", "event", "events",
                            "lost to an unreported context switch", true},
    [LOSS_TABLE_FULL] = {"table_full", "event", "events", .rest = "lost to a full table"},
    [LOSS_SHED] = {"shed", "event", "events", .rest = "lost to shedding in a storm"},
    [LOSS_SAMPLES] = {"samples", "sample", "samples", .rest = "lost"},
    [LOSS_ITERATION_RECORDS] = {"iteration_records", "record", "records",
                                .rest = "of the timed thread lost"},
    [LOSS_UNTIMED] = {"untimed", "iteration", "iterations", .rest = "not timed"},
    [LOSS_PROCESSES] = {"processes", "process", "processes", .rest = "not timed"},
    [LOSS_PEER_UNTRACED] = {"peer_untraced", .rest = "the peer's events are missing"},
    [LOSS_RECORDER_BEHIND] = {"recorder_behind", "event", "events", .rest = "lost to a slow disk"},
    [LOSS_RECORDING_CUT] = {"recording_cut", .rest = "the end of the recording is lost"},
    [LOSS_UNREADABLE] = {"unreadable", "event", "events", .rest = "lost as unreadable"},
    [LOSS_OUTPUT] = {"output", "line", "lines", .rest = "of output lost"},
    [LOSS_PROBED_LATE] = {"probed_late", "process", "processes", .rest = "probed late"},
};

_Static_assert(ARRAY_SIZE(reasons) == LOSS_REASON_COUNT, "give the new reason a row");

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}

const char *loss_reason_key(enum loss_reason reason)
{
    return reasons[reason].key;
}

void losses_add(struct losses *losses, enum loss_reason reason, uint64_t count)
{
    /* A newer whylat may know more reasons. */
    uint64_t *total = &losses->counts[reason < LOSS_REASON_COUNT ? reason : LOSS_UNSPECIFIED];

    *total = saturating_sum(*total, count);
}

void losses_merge(struct losses *into, const struct losses *from)
{
    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
        losses_add(into, reason, from->counts[reason]);
}

uint64_t losses_total(const struct losses *losses)
{
    uint64_t total = 0;

    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
        total = saturating_sum(total, losses->counts[reason]);
    return total;
}

struct losses losses_against_budget(const struct losses *losses)
{
    struct losses against = {0};

    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
        against.counts[reason] = reasons[reason].spares_budget ? 0 : losses->counts[reason];
    return against;
}

struct losses_text losses_describe(const struct losses *losses)
{
    struct losses_text out = {"no events lost"};
    size_t used = 0;

    for (int reason = 0; reason < LOSS_REASON_COUNT && used < sizeof(out.text); reason++) {
        uint64_t count = losses->counts[reason];
        char amount[64] = "";

        if (!count)
            continue;
        if (reasons[reason].one)
            snprintf(amount, sizeof(amount), "%s %s ", format_count(count).text,
                     count == 1 ? reasons[reason].one : reasons[reason].many);
        used += (size_t)snprintf(out.text + used, sizeof(out.text) - used, "%s%s%s",
                                 used ? "; " : "", amount, reasons[reason].rest);
    }
    return out;
}
