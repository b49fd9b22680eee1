#include "output/csv/report_csv.h"

#include <errno.h>

#include "model/brief_outliers.h"
#include "model/scope.h"

void report_csv_culprit(struct csv *csv, const struct culprit *culprit)
{
    csv_text(csv, culprit->name);
    csv_text(csv, culprit->detail);
    csv_text(csv, culprit->source);
    csv_flag(csv, culprit->self);
}

static void write_outlier_cells(struct csv *csv, const struct result *result,
                                const struct outlier *outlier)
{
    csv_text(csv, result->series.name);
    csv_number(csv, result->series.message_bytes);
    csv_signed(csv, outlier->iteration);
    csv_number(csv, outlier->start_ns);
    csv_number(csv, outlier->duration_ns);
    csv_number(csv, outlier->excess_ns);
    csv_flag(csv, outlier->incomplete);
}

static void write_cause_cells(struct csv *csv, const struct report *report,
                              const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;

    csv_text(csv, kind_name(culprit->kind));
    csv_number(csv, cause->ns);
    csv_number(csv, cause->traced_ns);
    csv_text(csv, side_name(culprit->participant));
    csv_text(csv, facts_get(report_facts(report, culprit->participant), FACT_HOSTNAME));
    csv_number(csv, culprit->cpu);
    report_csv_culprit(csv, culprit);
}

/* What every row of a result repeats, so that no --top and no narrowing can mislead. */
struct context {
    const struct result *result;
    uint64_t covered_ns;
    const char *narrowed;
    const char *losses;
};

static void end_row(struct csv *csv, const struct context *context, const struct outlier *outlier,
                    const struct culprit *culprit)
{
    const struct culprit *root = culprit && culprit->root ? culprit_root(culprit) : NULL;
    char chain[1024];

    csv_number(csv, outlier->tid);
    csv_text(csv, outlier_state_name(outlier->state));
    csv_text(csv, outlier->label);
    csv_number(csv, context->result->outlier_count);
    csv_number(csv, context->result->excess_ns);
    csv_number(csv, context->covered_ns);
    csv_text(csv, context->narrowed);
    csv_text(csv, context->losses);
    csv_text(csv, root ? kind_name(root->kind) : NULL);
    csv_text(csv, root ? root->name : NULL);
    csv_text(csv, root ? culprit_describe(culprit, chain, sizeof(chain)) : NULL);
    if (culprit && culprit->rank)
        csv_number(csv, culprit->rank - 1);
    else
        csv_text(csv, NULL);
    csv_text(csv, culprit ? culprit->call_site : NULL);
    csv_end_row(csv);
}

static void write_outlier(struct csv *csv, const struct report *report,
                          const struct context *context, const struct outlier *outlier)
{
    vector_for_each (cause, &outlier->causes) {
        write_outlier_cells(csv, context->result, outlier);
        write_cause_cells(csv, report, cause);
        end_row(csv, context, outlier, &cause->culprit);
    }
    if (!outlier->unexplained_ns && outlier->causes.count)
        return;
    write_outlier_cells(csv, context->result, outlier);
    csv_text(csv, "unexplained");
    csv_number(csv, outlier->unexplained_ns);
    fputs(",,,,,,,,", csv->out);
    end_row(csv, context, outlier, NULL);
}

int report_csv_write(FILE *out, const struct report *report)
{
    struct csv csv = {.out = out};
    struct losses_text losses = losses_describe(&report->losses);
    int error = 0;

    fputs("result,message_bytes,iteration,start_ns,duration_ns,excess_ns,incomplete,"
          "kind,ns,traced_ns,side,host,cpu,name,detail,source,self,"
          "tid,state,label,total_outliers,total_excess_ns,covered_ns,narrowed,losses,"
          "root_kind,root_name,chain,rank,call_site\r\n",
          out);
    vector_for_each (result, &report->results) {
        const struct context context = {result, scope_of_result(report, result).ns,
                                        scope_of(report).words,
                                        losses_total(&report->losses) ? losses.text : NULL};
        struct outlier_reader reader = {.result = result};

        for (size_t rank = 0; rank < outliers_listed(result) && !error; rank++) {
            const struct outlier *outlier = outlier_reader_get(&reader, rank);

            if (outlier)
                write_outlier(&csv, report, &context, outlier);
            else
                error = -ENOMEM;
        }
        outlier_reader_free(&reader);
    }
    return error;
}
