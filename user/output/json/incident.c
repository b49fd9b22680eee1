#include "output/json/incident.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/text.h"
#include "output/json/json_build.h"
#include "output/json/report_json.h"

#define CAUSES_IN_TEXT 3
#define NOTABLE_PART 10

struct timestamp timestamp_of(uint64_t instant_ns)
{
    struct timespec wall =
        clock_timespec(clock_read_ns(CLOCK_REALTIME) - clock_now_ns() + instant_ns);
    struct timestamp stamp;
    struct tm calendar;
    size_t used =
        strftime(stamp.text, sizeof(stamp.text), "%FT%T", gmtime_r(&wall.tv_sec, &calendar));

    snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%06ldZ", wall.tv_nsec / 1000);
    return stamp;
}

const struct culprit *incident_culprit(const struct outlier *outlier)
{
    const struct cause *largest = outlier->causes.count ? outlier->causes.items : NULL;

    return largest && largest->ns >= outlier->unexplained_ns ? &largest->culprit : NULL;
}

static void write_causes(FILE *out, const struct outlier *outlier)
{
    const char *separator = "";

    if (!incident_culprit(outlier)) {
        fprintf(out, KIND_NAME_UNEXPLAINED " %s", format_duration(outlier->unexplained_ns).text);
        separator = "; ";
    }
    for (size_t i = 0; i < MIN(outlier->causes.count, CAUSES_IN_TEXT); i++) {
        const struct cause *cause = &outlier->causes.items[i];
        char name[512];

        culprit_describe(&cause->culprit, name, sizeof(name));
        fprintf(out, "%s%s%s %s %s", separator,
                cause->culprit.participant != PARTICIPANT_LOCAL ? "peer " : "",
                kind_name(cause->culprit.kind), PRINTABLE(name), format_duration(cause->ns).text);
        separator = "; ";
    }
    if (outlier->causes.count > CAUSES_IN_TEXT)
        fprintf(out, "; %zu more", outlier->causes.count - CAUSES_IN_TEXT);
    if (incident_culprit(outlier) && outlier->unexplained_ns > outlier->excess_ns / NOTABLE_PART)
        fprintf(out, "; " KIND_NAME_UNEXPLAINED " %s",
                format_duration(outlier->unexplained_ns).text);
}

static void write_workload(FILE *out, const struct workload *workload)
{
    if (workload->slurm_job[0])
        fprintf(out, " in job %s", workload->slurm_job);
    else if (workload->container_id[0])
        fprintf(out, " in container %s", workload->container_id);
}

static void set_workload(json_object *line, const struct workload *workload)
{
    char cgroup[4 * WORKLOAD_CGROUP_SIZE];

    text_valid_utf8(workload->cgroup, strlen(workload->cgroup), cgroup, sizeof(cgroup));
    json_set_text(line, "cgroup", *cgroup ? cgroup : NULL);
    json_set_text(line, "container_id", *workload->container_id ? workload->container_id : NULL);
    json_set_text(line, "pod_uid", *workload->pod_uid ? workload->pod_uid : NULL);
    json_set_text(line, "slurm_job", *workload->slurm_job ? workload->slurm_job : NULL);
}

void incident_write_text(FILE *out, const struct incident *incident, uint64_t suppressed)
{
    const struct outlier *outlier = incident->outlier;

    fprintf(out, "%s %9s  %s of %s[%" PRIu32 "]", incident->time.text,
            format_duration(outlier->duration_ns).text, PRINTABLE(incident->series),
            incident->comm[0] ? PRINTABLE(incident->comm) : "thread", outlier->tid);
    write_workload(out, incident->workload);
    fputs(": ", out);
    write_causes(out, outlier);
    if (outlier->state != OUTLIER_ENDED)
        fputs(outlier->state == OUTLIER_OPEN ? "  (still open)" : "  (abandoned)", out);
    if (outlier->label)
        fprintf(out, "  (label: %s)", PRINTABLE(outlier->label));
    if (outlier->incomplete)
        fputs("  (incomplete)", out);
    if (suppressed)
        fprintf(out, "  (%s before it not shown)", format_count(suppressed).text);
    fputc('\n', out);
}

static json_object *new_line(const char *type, struct timestamp time,
                             const struct incident_totals *totals)
{
    json_object *line = json_document("watch", &totals->losses);

    json_set_text(line, "type", type);
    json_set_text(line, "time", time.text);
    json_set_number(line, "incidents", totals->incidents);
    json_set_number(line, "suppressed", totals->suppressed);
    return line;
}

void incident_write_json(FILE *out, const struct incident *incident,
                         const struct incident_totals *totals)
{
    json_object *line = new_line("incident", incident->time, totals);
    json_object *outlier = report_json_outlier(incident->hosts, incident->outlier);
    char comm[128];

    json_set_text(line, "series", incident->series);
    json_set_text(line, "comm",
                  text_valid_utf8(incident->comm, strlen(incident->comm), comm, sizeof(comm)));
    json_set_number(line, "tid", incident->outlier->tid);
    set_workload(line, incident->workload);
    json_object_object_foreach (outlier, key, value)
        json_object_object_add(line, key, json_object_get(value));
    json_object_put(outlier);
    json_write_line(out, line);
}

void incident_write_summary_text(FILE *out, const struct incident_totals *totals)
{
    fprintf(out, "%s incident%s", format_count(totals->incidents).text,
            text_plural(totals->incidents));
    if (totals->incidents)
        fprintf(out, " lost %s; the worst took %s", format_duration(totals->excess_ns).text,
                format_duration(totals->worst_ns).text);
    if (totals->suppressed)
        fprintf(out, "; %s not shown", format_count(totals->suppressed).text);
    fprintf(out, "; %s\n", losses_describe(&totals->losses).text);
}

void incident_write_summary_json(FILE *out, const struct incident_totals *totals)
{
    json_object *line = new_line("summary", timestamp_of(clock_now_ns()), totals);

    json_set_number(line, "excess_ns", totals->excess_ns);
    json_set_number(line, "worst_ns", totals->worst_ns);
    json_write_line(out, line);
}
