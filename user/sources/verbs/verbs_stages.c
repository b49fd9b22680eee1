#include "sources/verbs/verbs_stages.h"

#include <infiniband/verbs.h>

#include "model/request_stages.h"

const char *verbs_track_name(struct names *names, const struct verbs_tracks *tracks, unsigned track)
{
    static const char *const operations[] = {"send", "write", "read", "atomic", "other request"};
    bool is_reply = track == VERBS_TRACK_REPLY;
    const char *what = is_reply ? "post to reply" : operations[track % VERBS_OPERATIONS];
    const char *how = !is_reply && track >= VERBS_TRACK_UNSIGNALLED ? "unsignalled " : "";

    if (tracks->is_shared)
        return names_format(names, "%s%s, other QPs", how, what);
    return names_format(names, "%s%s, %s QP %u", how, what,
                        names_intern_bytes(names, tracks->device, sizeof(tracks->device)) ?: "?",
                        tracks->qp_number);
}

static const char *label_of(struct names *names, uint32_t status)
{
    static const char *const labels[] = {
        [IBV_WC_WR_FLUSH_ERR] = "flushed",
        [IBV_WC_RETRY_EXC_ERR] = "retries ran out",
        [IBV_WC_RNR_RETRY_EXC_ERR] = "receiver not ready (RNR)",
        [IBV_WC_REM_ACCESS_ERR] = "remote access error",
        [IBV_WC_REM_INV_REQ_ERR] = "refused by the peer",
        [IBV_WC_REM_OP_ERR] = "refused by the peer",
        [IBV_WC_LOC_PROT_ERR] = "local protection error",
        [IBV_WC_LOC_LEN_ERR] = "local length error",
    };

    if (status == IBV_WC_SUCCESS)
        return NULL;
    if (status < ARRAY_SIZE(labels) && labels[status])
        return names_intern(names, labels[status]);
    return names_format(names, "failed with status %u", status);
}

struct stage {
    uint64_t end_ns; /* 0: it lasted to the request's end */
    enum kind kind;
    const char *name; /* NULL: a post call, in which only events are causes */
    const char *detail;
};

static const char *fabric_name(const struct verbs_event *event)
{
    if (event->record.track == VERBS_TRACK_REPLY)
        return STAGE_REPLY;
    return event->is_software ? NAME_SOFT_FABRIC : STAGE_FABRIC;
}

static int send_stages(const struct feed *feed, const struct verbs_event *event)
{
    const struct verbs_record *record = &event->record;
    const char *elsewhere = record->flags & VERBS_OTHER_THREAD ? STAGE_OTHER_THREAD : NULL;
    bool is_armed = record->flags & VERBS_ARMED;
    const struct stage stages[] = {
        {elsewhere ? record->launched_ns : record->posted_ns, KIND_FABRIC, elsewhere, NULL},
        {record->asked_ns, KIND_CODE, STAGE_UNASKED, NULL},
        {record->launched_ns, KIND_CODE, NULL, NULL},
        {MAX(record->empty_ns, 1), KIND_FABRIC, fabric_name(event), NULL},
        {0, KIND_CODE, is_armed ? STAGE_AWAITS_EVENT : STAGE_NOT_POLLING,
         !is_armed && record->flags & VERBS_SPINNING ? "own code, or a stall" : NULL},
    };
    struct span span = {.end_ns = record->start_ns,
                        .address = record->start_ns,
                        .tid = record->tid,
                        .cpu = record->cpu};
    int error = 0;

    for (const struct stage *stage = stages; stage < stages + ARRAY_SIZE(stages) && !error;
         stage++) {
        span.start_ns = span.end_ns;
        span.end_ns = CLAMP(stage->end_ns ?: record->end_ns, span.start_ns, record->end_ns);
        if (!stage->name || span.start_ns == span.end_ns)
            continue;
        span.kind = stage->kind;
        span.name = names_intern(feed->names, stage->name);
        span.detail = stage->detail ? names_intern(feed->names, stage->detail) : NULL;
        error = sink_send(&feed->sink, &(struct event){.type = EVENT_SPAN, .span = span});
    }
    return error;
}

int verbs_event_send(const struct feed *feed, const struct verbs_event *event)
{
    const struct verbs_record *record = &event->record;
    struct iteration iteration = {.index = (int64_t)(record->index & INT64_MAX / 2),
                                  .start_ns = record->start_ns,
                                  .end_ns = record->end_ns,
                                  .label = label_of(feed->names, record->status),
                                  .tid = record->tid,
                                  .cpu = record->cpu};

    /* An abandoned one is in no histogram, as an open one is not. */
    if (record->flags & VERBS_ABANDONED)
        iteration.flags = ITERATION_OPEN | ITERATION_ABANDONED;
    else if (record->flags & VERBS_REFERENCE)
        iteration.flags = ITERATION_REFERENCE;
    else if (!event->is_open &&
             record->end_ns - record->start_ns <= timed_name_threshold_ns(event->timed))
        return 0;
    int error = record->tid ? send_stages(feed, event) : 0;

    if (error)
        return error;
    return event->is_open ? timed_name_note_open(event->timed, &iteration)
                          : timed_name_offer(event->timed, &iteration);
}
