#include "measure/job_merge.h"

#include "base/log.h"
#include "base/text.h"
#include "model/job_rows.h"

#define MOST_NOTES 100

static int check_fact(struct job_merge *merge, const struct fact *fact)
{
    if (text_equal(fact->key, FACT_JOB)) {
        merge->job = merge->job ?: fact->value;
        if (merge->job != fact->value)
            return log_failure(-EINVAL,
                               "%s is of MPI job %s, and the one before it of %s; give the "
                               "recordings of one job",
                               merge->name, fact->value ?: "?", merge->job);
    }
    if (!text_equal(fact->key, FACT_JOB_NODE))
        return 0;
    vector_for_each (node, &merge->nodes)
        if (*node == fact->value)
            return log_failure(
                -EINVAL, "%s holds a node that came before; give each recording once", merge->name);
    if (merge->nodes.count == MAX_PARTICIPANTS)
        return log_failure(-E2BIG, "a report joins at most %u nodes", MAX_PARTICIPANTS);
    return vector_push(&merge->nodes, fact->value) ? log_failure(-ENOMEM, "out of memory") : 0;
}

/* Thousands of nodes may all say the same. */
static bool is_news(struct job_merge *merge, const char *note)
{
    vector_for_each (known, &merge->notes)
        if (*known == note)
            return false;
    return merge->notes.count < MOST_NOTES && !vector_push(&merge->notes, note);
}

static int renumber(void *context, const struct event *original)
{
    struct job_merge *merge = context;
    struct event event = *original;
    struct row row;
    int error = event.type == EVENT_FACT ? check_fact(merge, &event.fact) : 0;

    merge->refusal = error;
    if (error || (event.type == EVENT_NOTE && !is_news(merge, event.note)))
        return error ? RECORDING_STOP : 0;
    if (event.type == EVENT_ROW) {
        row = *event.row;
        row.numbers[JOB_NODE] += merge->first;
        event.row = &row;
    } else if (event.type != EVENT_COUNTER) {
        event.participant = (uint16_t)MIN(event.participant + merge->first, MAX_PARTICIPANTS);
    }
    return sink_send(&merge->feed->sink, &event);
}

int job_merge_add(struct job_merge *merge, struct recording *recording)
{
    merge->name = recording_name(recording);
    merge->first = (unsigned)merge->nodes.count;
    int error = recording_replay(recording, &(struct feed){{renumber, merge}, merge->feed->names});

    error = error ?: merge->refusal;
    if (!error && merge->nodes.count == merge->first)
        return log_failure(-EINVAL, "%s is not of an MPI job; report it apart from those that are",
                           merge->name);
    return error;
}

void job_merge_free(struct job_merge *merge)
{
    vector_free(&merge->nodes);
    vector_free(&merge->notes);
}
