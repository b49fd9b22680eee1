#include "output/csv/report_csv.h"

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
    csv_end_row(csv);
}

int report_csv_write(FILE *out, const struct report *report)
{
    struct csv csv = {.out = out};

    fputs("result,message_bytes,iteration,start_ns,duration_ns,excess_ns,incomplete,"
          "kind,ns,traced_ns,side,host,cpu,name,detail,source,self\r\n",
          out);
    vector_for_each (result, &report->results) {
        vector_for_each (outlier, &result->outliers) {
            vector_for_each (cause, &outlier->causes) {
                write_outlier_cells(&csv, result, outlier);
                write_cause_cells(&csv, report, cause);
            }
            if (!outlier->unexplained_ns && outlier->causes.count)
                continue;
            write_outlier_cells(&csv, result, outlier);
            csv_text(&csv, "unexplained");
            csv_number(&csv, outlier->unexplained_ns);
            fputs(",,,,,,,,", out);
            csv_end_row(&csv);
        }
    }
    return 0;
}
