#include <inttypes.h>

#include "base/format.h"
#include "base/text.h"
#include "commands/report/replay.h"
#include "measure/outline.h"

static void print_index(const struct recording *recording, uint64_t origin_ns)
{
    const struct recording_index *index = recording_index(recording);

    printf("%s: format %u, %s\n", PRINTABLE(recording_name(recording)), index->format,
           index->finished ? "whole" : "incomplete");
    printf("  %s events in %s chunks, %s\n", format_count(index->events).text,
           format_count(index->chunks).text, format_bytes(index->whole_bytes).text);
    if (origin_ns)
        printf("  lasts %s, from @%" PRIu64 " to @%" PRIu64 "\n",
               format_duration(SATURATING_SUB(index->last_ns, origin_ns)).text, origin_ns,
               index->last_ns);
}

static void print_facts(const struct facts *facts, unsigned participant)
{
    if (facts->list.count)
        printf("%s\n", side_name(participant));
    vector_for_each (fact, &facts->list)
        printf("  %-28s %s\n", PRINTABLE(fact->key), PRINTABLE(fact->value));
}

int replay_info(const char *path, const struct recording_options *options)
{
    struct recording *recording = NULL;
    struct outline outline = {0};
    int error = recording_open(path, options, &recording);

    if (!error)
        error = outline_read(recording, &outline);
    if (!error) {
        print_index(recording, outline.origin_ns);
        for (unsigned participant = 0; participant < outline.report.participants.count;
             participant++)
            print_facts(report_facts(&outline.report, participant), participant);
        error = output_flush_stdout();
    }
    outline_free(&outline);
    recording_close(recording);
    return error;
}
