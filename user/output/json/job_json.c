#include "output/json/job_json.h"

#include "model/job.h"
#include "output/json/json_build.h"

static void set_rank(json_object *object, const struct report *report, uint32_t rank,
                     unsigned participant)
{
    json_set_number(object, "rank", rank);
    json_set_text(object, "host", report_host(report, participant));
}

static void add_delays(json_object *array, const struct report *report)
{
    char text[512];

    vector_for_each (delay, &report->job->delays) {
        json_object *entry = json_append_object(array);

        set_rank(entry, report, delay->culprit.rank - 1, delay->culprit.participant);
        json_set_number(entry, "start_ns", delay->start_ns);
        json_set_number(entry, "lost_ns", delay->lost_ns);
        json_set_number(entry, "cost_ns", delay->cost_ns);
        json_set_text(entry, "kind", kind_name(delay->culprit.kind));
        json_set_text(entry, "cause", culprit_describe(&delay->culprit, text, sizeof(text)));
    }
}

static void add_imbalances(json_object *array, const struct report *report)
{
    vector_for_each (imbalance, &report->job->imbalances) {
        json_object *entry = json_append_object(array);

        json_set_text(entry, "call", imbalance->call);
        set_rank(entry, report, imbalance->rank, imbalance->participant);
        json_set_number(entry, "cost_ns", imbalance->cost_ns);
        json_set_number(entry, "wait_ns", imbalance->wait_ns);
    }
}

static void add_waits(json_object *array, const struct job *job)
{
    vector_for_each (wait, &job->waits) {
        json_object *entry = json_append_object(array);

        json_set_text(entry, "call", wait->call);
        json_set_text(entry, "ranks", wait->ranks);
        json_set_number(entry, "count", wait->count);
        json_set_text(entry, "never_arrived", wait->awaited);
        json_set_number(entry, "waited_ns", wait->waited_ns);
    }
}

static void add_absences(json_object *array, const struct report *report)
{
    vector_for_each (absence, &report->job->absences) {
        json_object *entry = json_append_object(array);

        set_rank(entry, report, absence->rank,
                 absence->last_call ? absence->participant : MAX_PARTICIPANTS);
        json_set_text(entry, "last_call", absence->last_call);
        json_set_number(entry, "away_ns", absence->away_ns);
        json_set_flag(entry, "ended", absence->has_ended);
        if (absence->cause.ns)
            report_json_culprit(json_add_object(entry, "doing"), report, &absence->cause.culprit);
    }
}

void job_json_fill(json_object *object, const struct report *report)
{
    const struct job *job = report->job;
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"ranks", job->rank_count},
        {"hosts", job->host_count},
        {"start_ns", job->overall.start_ns},
        {"end_ns", job->overall.end_ns},
        {"late_by_ns", job->floor_ns},
        {"calls", job->overall.latency.count},
        {"late_calls", job->overall.outlier_count},
        {"cost_ns", job->overall.excess_ns},
        {"unexplained_ns", job->overall.unexplained_ns},
    };

    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        json_set_number(object, figures[i].key, figures[i].value);
    json_set_flag(object, "finished", job->is_finished);
    report_json_totals(json_add_array(object, "causes"), report, &job->overall);
    add_imbalances(json_add_array(object, "imbalance"), report);
    add_waits(json_add_array(object, "waiting"), job);
    add_absences(json_add_array(object, "absent"), report);
    add_delays(json_add_array(object, "delays"), report);
}
