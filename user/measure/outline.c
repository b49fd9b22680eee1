#include "measure/outline.h"

#include "base/log.h"
#include "base/text.h"
#include "model/job_rows.h"

/* Setting a fact searches the others, so a file of nothing but facts must not get far. */
#define MAX_FACTS 1024

static int accept_all(void *context, const struct event *event)
{
    struct outline *outline = context;
    const struct facts *facts = report_facts(&outline->report, event->participant);

    if (event->type == EVENT_FACT && event->fact.key && facts->list.count < MAX_FACTS)
        return members_add(&outline->report.participants, event);
    if (event->type == EVENT_ITERATION && event->participant == PARTICIPANT_LOCAL &&
        !outline->origin_ns)
        outline->origin_ns = event->iteration.start_ns;
    if (event->type == EVENT_ROW && text_equal(event->row->table, JOB_NODES) && !outline->origin_ns)
        outline->origin_ns = event->row->numbers[NODE_ORIGIN_NS];
    return extents_add(&outline->extents, event);
}

static int accept_start(void *context, const struct event *event)
{
    struct outline *outline = context;
    int error = event->type == EVENT_SERIES ? 0 : accept_all(outline, event);

    return !error && outline->origin_ns ? RECORDING_STOP : error;
}

static int read_with(struct recording *recording, struct outline *outline,
                     int (*accept)(void *context, const struct event *event))
{
    *outline = (struct outline){.names = names_new(NAMES_DEFAULT_LIMIT)};
    if (!outline->names)
        return log_failure(-ENOMEM, "out of memory");
    return recording_replay(recording, &(struct feed){{accept, outline}, outline->names});
}

int outline_read(struct recording *recording, struct outline *outline)
{
    return read_with(recording, outline, accept_all);
}

int outline_read_start(struct recording *recording, struct outline *outline)
{
    return read_with(recording, outline, accept_start);
}

void outline_free(struct outline *outline)
{
    vector_free(&outline->extents.list);
    report_free(&outline->report);
    names_free(outline->names);
    *outline = (struct outline){0};
}

const char *outline_command(const struct outline *outline)
{
    const char *command =
        facts_get(report_facts(&outline->report, PARTICIPANT_LOCAL), FACT_COMMAND);

    return command ? command : "?";
}

bool outline_is_of_job(const struct outline *outline)
{
    return facts_get(report_facts(&outline->report, PARTICIPANT_LOCAL), FACT_JOB);
}
