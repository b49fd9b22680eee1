#include "commands/trace/node_recording.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "measure/outputs.h"
#include "model/job_rows.h"
#include "sources/mpi/step_causes.h"

static int sort_event(void *context, const struct event *event)
{
    struct node_recording *recording = context;
    const struct sink recorder = recorder_sink(recording->recorder);
    const struct sink analysis = analysis_sink(recording->analysis);

    if (event->type == EVENT_ROW || event->type == EVENT_NOTE || event->type == EVENT_FACT ||
        event->type == EVENT_LOSS || event->type == EVENT_COUNTER)
        sink_send(&recorder, event);
    if (event->type == EVENT_ROW && text_equal(event->row->table, JOB_NODES))
        recorder_flush(recording->recorder);
    return recording->error ?: event->type == EVENT_ROW ? 0 : sink_send(&analysis, event);
}

static void record_verdict(void *context, const struct series *series UNUSED,
                           const struct outlier *outlier)
{
    struct node_recording *recording = context;

    recording->error = recording->error ?: step_causes_send(&recording->feed, outlier);
}

static void choose_path(struct node_recording *recording, const struct node *node,
                        const char *record_path)
{
    const char *slash =
        record_path && !strstr(record_path, "/dev/") ? strrchr(record_path, '/') : NULL;
    char folder[PATH_MAX / 2];

    snprintf(folder, sizeof(folder), "%.*s", slash ? (int)(slash - record_path) + 1 : 0,
             slash ? record_path : "");
    if (!strchr(folder, '%') && access(*folder ? folder : ".", W_OK))
        snprintf(folder, sizeof(folder), "%s/", getenv("TMPDIR") ?: "/tmp");
    snprintf(recording->path, sizeof(recording->path), "%swhylat-%08" PRIx64 "-%%h-%u.wlr", folder,
             node->job >> 32, node_first(node)->number);
}

static int introduce(const struct feed *feed, const struct node *node, const char *program)
{
    const unsigned own = PARTICIPANT_LOCAL;

    return feed_fact(feed, own, FACT_JOB, "%08" PRIx64, node->job >> 32)
               ?: feed_fact(feed, own, FACT_JOB_NODE, "%u", node_first(node)->number)
               ?: outputs_introduce(feed, "trace")
               ?: feed_fact(feed, own, FACT_TRANSPORT, JOB_TRANSPORT)
               ?: feed_fact(feed, own, FACT_JOB_PROGRAM, "%s", program)
               ?: feed_fact(feed, own, FACT_JOB_LIBRARY, "%s", node->library);
}

int node_recording_open(struct node_recording *recording, const struct node *node,
                        const char *record_path, const char *program)
{
    const struct analysis_options verdicts = {
        .on_timeline = record_verdict, .context = recording, .verdicts_only = true};

    recording->reader = -1;
    recording->feed = (struct feed){{sort_event, recording}, names_new(NAMES_DEFAULT_LIMIT)};
    if (!recording->feed.names ||
        !(recording->analysis = analysis_new(recording->feed.names, &verdicts)))
        return log_failure(-ENOMEM, "out of memory");
    choose_path(recording, node, record_path);
    int error = output_file_open(
        &recording->file, &(struct output_file_options){recording->path, .is_recording = true});

    if (error)
        return error;
    snprintf(recording->path, sizeof(recording->path), "%s", recording->file.path);
    recording->file.has_results = true;
    return recorder_start(&recording->file, &(struct recorder_options){0}, &recording->recorder)
               ?: introduce(&recording->feed, node, program);
}

int node_recording_finish(struct node_recording *recording)
{
    struct report report;
    int error = analysis_finish(recording->analysis, &report);

    report_free(&report);
    error = recorder_finish(recording->recorder) ?: error;
    recording->recorder = NULL;
    error = output_file_close(&recording->file) ?: error;
    /* What a full disk has left of it is still worth joining. */
    recording->reader = open(recording->path, O_RDONLY | O_CLOEXEC);
    return error;
}

void node_recording_free(struct node_recording *recording)
{
    if (!recording->feed.names)
        return;
    recorder_abandon(recording->recorder);
    output_file_close(&recording->file);
    analysis_free(recording->analysis);
    names_free(recording->feed.names);
    if (recording->reader >= 0)
        close(recording->reader);
}
