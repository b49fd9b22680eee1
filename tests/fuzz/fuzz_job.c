/* The rows of an MPI job's nodes, through the join and every format of its report. */
#include <stdlib.h>

#include "measure/report_builder.h"
#include "model/job.h"
#include "model/job_rows.h"
#include "output/csv/report_csv.h"
#include "output/json/report_json.h"
#include "output/perfetto/perfetto_job.h"
#include "output/text/report_text.h"

#define RANKS 5

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Mostly small, so that rows refer to each other. */
static uint64_t number_of(uint8_t byte)
{
    if (byte < 0xc0)
        return byte % 4;
    return byte < 0xf0 ? (uint64_t)(byte - 0xbf) * 20000000 : UINT64_MAX >> (byte - 0xf0) * 4;
}

static void check_sums(const struct report *report)
{
    uint64_t all_ns = 0;

    vector_for_each (result, &report->results) {
        all_ns += result->excess_ns;
        vector_for_each (outlier, &result->outliers) {
            uint64_t ns = outlier->unexplained_ns;

            vector_for_each (cause, &outlier->causes)
                ns += cause->ns;
            if (ns != outlier->excess_ns || outlier->unexplained_ns > ns)
                abort();
        }
    }
    if (all_ns != report->job->overall.excess_ns)
        abort();
}

static void send_rows(const struct feed *feed, const uint8_t *data, size_t size)
{
    static const char *const tables[] = {JOB_STEPS,  JOB_STEPS, JOB_STEPS, JOB_CAUSES,
                                         JOB_CAUSES, JOB_RANKS, JOB_SITES, JOB_TIMES};
    struct row row = {names_intern(feed->names, JOB_NODES),
                      {names_intern(feed->names, "name")},
                      {[NODE_RANK_COUNT] = RANKS, [NODE_NOW_NS] = UINT32_MAX}};

    feed_row(feed, &row);
    for (; size >= ROW_NUMBERS; data += ROW_NUMBERS, size -= ROW_NUMBERS) {
        row.table = names_intern(feed->names, tables[data[0] % ARRAY_SIZE(tables)]);
        row.numbers[JOB_NODE] = data[0] >> 7;
        for (size_t column = 1; column < ROW_NUMBERS; column++)
            row.numbers[column] = number_of(data[column]);
        feed_row(feed, &row);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *out;
    struct report_builder builder;

    out = out ?: fopen("/dev/null", "w");
    if (report_builder_start(&builder, &(struct analysis_options){.top = ANALYSIS_DEFAULT_TOP},
                             false))
        abort();
    send_rows(&builder.feed, data, size);
    if (report_builder_finish(&builder))
        abort();
    check_sums(&builder.report);
    report_text_write(out, &builder.report, &(struct text_options){.all_causes = true});
    report_json_write(out, &builder.report);
    report_csv_write(out, &builder.report);
    perfetto_job_write(out, &builder.report);
    report_builder_free(&builder);
    return 0;
}
