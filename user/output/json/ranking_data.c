#include "output/csv/csv.h"
#include "output/csv/report_csv.h"
#include "output/json/json_build.h"
#include "output/json/report_json.h"
#include "output/ranking_report.h"

static void add_causes(json_object *holder, const struct ranked_causes *causes, bool of_all)
{
    json_object *list = json_add_array(holder, "causes");

    vector_for_each (cause, &causes->list) {
        json_object *item = json_append_object(list);

        json_set_text(item, "kind", kind_name(cause->culprit.kind));
        json_set_text(item, "name", cause->culprit.name);
        json_set_text(item, "detail", cause->culprit.detail);
        json_set_text(item, "source", cause->culprit.source);
        json_set_flag(item, "self", cause->culprit.self);
        json_set_number(item, "count", cause->count);
        json_set_number(item, "ns", cause->ns);
        json_set_number(item, "worst_ns", cause->worst_ns);
        if (of_all)
            json_set_number(item, "hosts", cause->hosts);
    }
}

static void add_host(json_object *item, const struct ranked_host *host)
{
    json_set_text(item, "host", host->name);
    json_set_text(item, "peer", host->peer);
    json_set_number(item, "recordings", host->recordings);
    json_set_number(item, "measured_ns", host->measured_ns);
    json_set_number(item, "lost_ns", host->lost_ns);
    json_set_number(item, "lost_ns_per_second", ranked_ns_per_second(host));
    json_set_number(item, "steady_ns", host->steady_ns);
    if (host->p50_ns) {
        json_set_number(item, "p50", host->p50_ns);
        json_set_number(item, "p99", host->p99_ns);
    }
    json_set_number(item, "unexplained_ns", host->unexplained_ns);
    json_set_number(item, "worst_ns", host->worst_ns);
    json_set_text(item, "worst_file", host->worst_file);
    add_causes(item, &host->causes, false);
}

static void add_result(json_object *item, const struct ranked_result *result)
{
    json_set_text(item, "file", result->file);
    json_set_text(item, "host", result->host);
    json_set_text(item, "peer", result->peer);
    json_set_text(item, "name", result->series.name);
    json_set_number(item, "message_bytes", result->series.message_bytes);
    report_json_latency(json_add_object(item, "latency"), &result->latency);
    json_set_number(item, "threshold_ns", result->series.threshold_ns);
    json_set_number(item, "outlier_count", result->outlier_count);
    json_set_number(item, "excess_ns", result->excess_ns);
    json_set_number(item, "covered_ns", result->covered_ns);
}

int ranking_json_write(FILE *out, const struct ranking *ranking)
{
    json_object *document = json_document("report", &ranking->losses);
    json_object *hosts = json_add_array(document, "hosts");

    vector_for_each (host, &ranking->hosts)
        add_host(json_append_object(hosts), host);
    json_set_text(document, "narrowed", ranking->narrowed);
    add_causes(document, &ranking->causes, true);
    json_object *results = json_add_array(document, "results");
    vector_for_each (result, &ranking->results)
        add_result(json_append_object(results), result);
    json_set_texts(document, "unread", ranking->unread.items, ranking->unread.count);
    json_set_texts(document, "notes", ranking->notes.items, ranking->notes.count);
    return json_write(out, document);
}

static void write_host_cells(struct csv *csv, size_t rank, const struct ranked_host *host)
{
    csv_number(csv, rank);
    csv_text(csv, host->name);
    csv_text(csv, host->peer);
    csv_number(csv, host->measured_ns);
    csv_number(csv, host->lost_ns);
}

int ranking_csv_write(FILE *out, const struct ranking *ranking)
{
    struct csv csv = {.out = out};
    size_t rank = 0;

    fputs("rank,host,peer,measured_ns,lost_ns,kind,ns,count,worst_ns,name,detail,source,self,"
          "narrowed\r\n",
          out);
    vector_for_each (host, &ranking->hosts) {
        rank++;
        vector_for_each (cause, &host->causes.list) {
            write_host_cells(&csv, rank, host);
            csv_text(&csv, kind_name(cause->culprit.kind));
            csv_number(&csv, cause->ns);
            csv_number(&csv, cause->count);
            csv_number(&csv, cause->worst_ns);
            report_csv_culprit(&csv, &cause->culprit);
            csv_text(&csv, ranking->narrowed);
            csv_end_row(&csv);
        }
        write_host_cells(&csv, rank, host);
        csv_text(&csv, "unexplained");
        csv_number(&csv, host->unexplained_ns);
        fputs(",,,,,,", out);
        csv_text(&csv, ranking->narrowed);
        csv_end_row(&csv);
    }
    return 0;
}
