/* A rank's region, which the input overwrites between reads, through to the job's report. */
#include <assert.h>
#include <unistd.h>

#include "base/clock.h"
#include "measure/report_builder.h"
#include "model/event_check.h"
#include "mpi_calls.h"
#include "output/json/report_json.h"
#include "sources/mpi/node.h"
#include "sources/source.h"

#define STEPS 6
#define SITES 3
#define EDIT_BYTES 11
#define AREA_BYTES 512

extern const struct source_ops mpi_source;

static struct mpi_region region;

struct checker {
    const struct feed *job;
    uint32_t series_count;
};

static int check_event(void *context, const struct event *event)
{
    struct checker *checker = context;

    assert(event_is_sound(event, checker->series_count));
    checker->series_count +=
        event->type == EVENT_SERIES && event->series.id == checker->series_count;
    return event->type == EVENT_ROW ? sink_send(&checker->job->sink, event) : 0;
}

static void fill_region(void)
{
    const struct mpi_meeting meeting = {1, 1, MPI_NO_RANK, MPI_STEP_COLLECTIVE | MPI_STEP_WORLD};
    const struct mpi_members members = {0, 1, 2};
    uint64_t now_ns = clock_now_ns();

    memset(&region, 0, offsetof(struct mpi_region, steps) + AREA_BYTES);
    memset(region.sites, 0, sizeof(*region.sites) * (SITES + 1));
    region.origin_ns = now_ns;
    region.state = (struct mpi_state){now_ns, 0, meeting, members, 1, 1, true};
    for (; region.head < STEPS; region.head++)
        region.steps[region.head] =
            (struct mpi_step){now_ns,
                              now_ns + 500 * NS_PER_US,
                              NS_PER_US,
                              meeting,
                              members,
                              .tid = 1,
                              .site = region.head % SITES,
                              .type = region.head % (MPI_STEP_REFERENCE + 1)};
    for (; region.site_count < SITES; region.site_count++)
        region.sites[region.site_count] = (struct mpi_site){
            1,          MPI_CALL_Barrier, MPI_CALL_Barrier, .member_count = 2,  .is_timed = true,
            .count = 9, .min_ns = 5,      .max_ns = 5,      .usual_sum_ns = 45, .buckets[5] = 9};
}

static void edit_region(const uint8_t edit[EDIT_BYTES])
{
    char *areas[] = {(char *)&region, (char *)region.steps, (char *)&region.sites[1],
                     (char *)&region.sites[2]};

    memcpy(areas[edit[0] % ARRAY_SIZE(areas)] + MIN(edit[1] * 2, AREA_BYTES - 8), edit + 3,
           1 + edit[2] % 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *out;
    struct report_builder builder;
    int error = report_builder_start(&builder, &(struct analysis_options){.top = 3}, false);
    struct checker checker = {&builder.feed, 0};
    const struct feed feed = {{check_event, &checker}, builder.feed.names};
    struct node node = {.listener = -1, .rank_count = 2};
    const struct source_context context = {
        &(struct source_requests){.mpi.node = &node}, &feed,
        .table = series_table_new(&(struct series_table_options){.feed = feed})};
    void *source = NULL;

    /* No process has that pid, so no time goes into symbols. */
    error = error
                ?: vector_push(&node.ranks,
                               (struct node_rank){&region, .pid = INT32_MAX, .is_welcome = true});
    error = error ?: mpi_source.open(&context, &source);
    fill_region();
    for (int reads = 0; size >= EDIT_BYTES && reads < 3; data += EDIT_BYTES, size -= EDIT_BYTES) {
        edit_region(data);
        if (data[2] >= 0xe0 && ++reads)
            error = error
                        ?: mpi_source.read(source, false)
                           ?: series_table_flush(context.table, false, NULL);
    }
    error = error ?: mpi_source.read(source, true) ?: series_table_flush(context.table, true, NULL);
    error = error ?: report_builder_finish(&builder);
    assert(!error);
    out = out ?: fopen("/dev/null", "w");
    report_json_write(out, &builder.report);
    mpi_source.close(source);
    series_table_free(context.table);
    vector_free(&node.ranks.items[0].sites);
    vector_free(&node.ranks);
    report_builder_free(&builder);
    return 0;
}
