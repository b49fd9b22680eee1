#include "output/json/report_json.h"

#include <errno.h>

#include "model/brief_outliers.h"
#include "model/scope.h"
#include "output/json/job_json.h"
#include "output/json/json_build.h"
#include "output/json/json_stream.h"

static void set_place(json_object *object, enum kind kind, uint64_t address, const char *stack)
{
    if (kind == KIND_IRQ)
        json_set_number(object, "irq", address);
    else if (kind == KIND_THROTTLED && address)
        json_set_number(object, "cgroup_id", address);
    else if (address)
        json_set_address(object, "address", address);
    if (stack)
        json_set_text(object, "stack", stack);
}

static void set_own_keys(json_object *object, const struct culprit *culprit, const char *host)
{
    json_set_text(object, "kind", kind_name(culprit->kind));
    json_set_text(object, "name", culprit->name ?: kind_name(culprit->kind));
    json_set_text(object, "side", side_name(culprit->participant));
    json_set_number(object, "participant", culprit->participant);
    json_set_text(object, "host", host);
    if (culprit->rank)
        json_set_number(object, "rank", culprit->rank - 1);
    else
        json_set_text(object, "rank", NULL);
    if (culprit->call_site)
        json_set_text(object, "call_site", culprit->call_site);
    json_set_number(object, "cpu", culprit->cpu);
    json_set_text(object, "detail", culprit->detail);
    json_set_text(object, "source", culprit->source);
    if (culprit->pid)
        json_set_number(object, "pid", culprit->pid);
    if (culprit->tid)
        json_set_number(object, "tid", culprit->tid);
    json_set_flag(object, "self", culprit->self);
    json_set_flag(object, "sampled", culprit->sampled);
}

static void add_chain(json_object *array, const struct hop *last)
{
    for (const struct hop *written = NULL; written != last;) {
        const struct hop *hop = last;
        json_object *entry = json_append_object(array);

        while (hop->waiter != written)
            hop = hop->waiter;
        json_set_text(entry, "comm", hop->comm);
        json_set_number(entry, "pid", hop->pid);
        json_set_number(entry, "tid", hop->tid);
        json_set_text(entry, "waits_for", hop->waits_for);
        written = hop;
    }
}

void report_json_culprit(json_object *object, const struct report *report,
                         const struct culprit *culprit)
{
    const struct root *root = culprit->root;
    const char *host = report_host(report, culprit->participant);

    set_own_keys(object, culprit, host);
    if (!root)
        return;
    json_object *of_root = json_add_object(object, "root");

    set_own_keys(of_root, &root->culprit, host);
    set_place(of_root, root->culprit.kind, root->address, root->stack);
    add_chain(json_add_array(object, "chain"), root->hop);
}

static void set_sample(json_object *object, const struct sample *sample)
{
    json_set_address(object, "ip", sample->ip);
    json_set_text(object, "symbol", sample->symbol);
    json_set_number(object, "offset", sample->offset);
    json_set_text(object, "object", sample->object);
}

json_object *report_json_outlier(const struct report *report, const struct outlier *outlier)
{
    json_object *object = json_object_new_object();

    json_set_signed(object, "iteration", outlier->iteration);
    json_set_number(object, "start_ns", outlier->start_ns);
    json_set_number(object, "duration_ns", outlier->duration_ns);
    json_set_number(object, "excess_ns", outlier->excess_ns);
    json_set_number(object, "unexplained_ns", outlier->unexplained_ns);
    json_set_flag(object, "incomplete", outlier->incomplete);
    json_set_number(object, "tid", outlier->tid);
    if (outlier->rank)
        json_set_number(object, "rank", outlier->rank - 1);
    json_set_text(object, "state", outlier_state_name(outlier->state));
    if (outlier->label)
        json_set_text(object, "label", outlier->label);
    json_object *causes = json_add_array(object, "causes");
    vector_for_each (cause, &outlier->causes) {
        json_object *entry = json_append_object(causes);

        report_json_culprit(entry, report, &cause->culprit);
        json_set_number(entry, "start_ns", cause->start_ns);
        json_set_number(entry, "ns", cause->ns);
        json_set_number(entry, "traced_ns", cause->traced_ns);
        set_place(entry, cause->culprit.kind, cause->address, cause->stack);
    }
    json_object *samples = json_add_array(object, "samples");
    vector_for_each (sample, &outlier->samples) {
        json_object *entry = json_append_object(samples);

        set_sample(entry, sample);
        json_set_number(entry, "time_ns", sample->time_ns);
        json_set_number(entry, "cpu", sample->cpu);
    }
    return object;
}

void report_json_latency(json_object *object, const struct latency *latency)
{
    const struct {
        const char *key;
        uint64_t ns;
    } figures[] = {{"min", latency->min},       {"p50", latency->p50}, {"mean", latency->mean},
                   {"stddev", latency->stddev}, {"p99", latency->p99}, {"p99_9", latency->p99_9},
                   {"max", latency->max}};

    json_set_number(object, "count", latency->count);
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        if (latency->count)
            json_set_number(object, figures[i].key, figures[i].ns);
        else
            json_set_text(object, figures[i].key, NULL);
    }
}

void report_json_totals(json_object *causes, const struct report *report,
                        const struct result *result)
{
    vector_for_each (total, &result->causes) {
        json_object *entry = json_append_object(causes);

        report_json_culprit(entry, report, &total->culprit);
        json_set_number(entry, "count", total->count);
        json_set_number(entry, "ns", total->ns);
        json_set_number(entry, "worst_ns", total->worst_ns);
        if (total->period_ns)
            json_set_number(entry, "period_ns", total->period_ns);
        if (total->burst_count)
            json_set_number(entry, "bursts", total->burst_count);
        set_place(entry, total->culprit.kind, total->address, total->stack);
    }
}

static void set_sampling(json_object *object, const struct result *result)
{
    json_set_number(object, "in_outliers", result->samples_in_outliers);
    json_set_number(object, "elsewhere", result->samples_elsewhere);
    json_object *rows = json_add_array(object, "rows");
    vector_for_each (total, &result->samples) {
        json_object *entry = json_append_object(rows);

        set_sample(entry, &total->sample);
        json_set_number(entry, "in_outliers", total->in_outliers);
        json_set_number(entry, "elsewhere", total->elsewhere);
    }
}

static void set_pauses(json_object *object, const struct result *result)
{
    json_set_number(object, "paused_ns", result->paused_ns);
    json_object *pauses = json_add_array(object, "pauses");
    vector_for_each (pause, &result->pauses) {
        json_object *entry = json_append_object(pauses);

        json_set_number(entry, "start_ns", pause->start_ns);
        json_set_number(entry, "end_ns", pause->end_ns);
    }
}

static void set_result(json_object *object, const struct report *report,
                       const struct result *result)
{
    if (result->series.name)
        json_set_text(object, "name", result->series.name);
    else
        json_set_number(object, "message_bytes", result->series.message_bytes);
    report_json_latency(json_add_object(object, "latency"), &result->latency);
    json_set_number(object, "start_ns", result->start_ns);
    json_set_number(object, "end_ns", result->end_ns);
    json_set_number(object, "covered_ns", scope_of_result(report, result).ns);
    json_set_number(object, "threshold_ns", result->series.threshold_ns);
    json_set_number(object, "outlier_count", result->outlier_count);
    json_set_number(object, "incomplete_count", result->incomplete_count);
    json_set_number(object, "open_count", result->open_count);
    json_set_number(object, "abandoned_count", result->abandoned_count);
    set_pauses(object, result);
    json_set_number(object, "excess_ns", result->excess_ns);
    json_set_number(object, "unexplained_ns", result->unexplained_ns);
    report_json_totals(json_add_array(object, "causes"), report, result);
    json_object *typical = result->typical.count ? json_add_array(object, "typical") : NULL;
    vector_for_each (part, &result->typical) {
        json_object *entry = json_append_object(typical);

        report_json_culprit(entry, report, &part->culprit);
        json_set_number(entry, "ns", part->ns);
    }
    if (result->samples.count)
        set_sampling(json_add_object(object, "samples"), result);
}

struct outlier_list {
    struct json_stream stream;
    struct outlier_reader reader;
    const struct report *report;
};

static json_object *listed_outlier(void *context, size_t rank)
{
    struct outlier_list *list = context;
    const struct outlier *outlier = outlier_reader_get(&list->reader, rank);

    return outlier ? report_json_outlier(list->report, outlier) : NULL;
}

static void add_results(json_object *array, const struct report *report, FILE *out,
                        struct outlier_list *lists)
{
    vector_for_each (result, &report->results) {
        struct outlier_list *list = lists++;
        json_object *object = json_append_object(array);

        *list = (struct outlier_list){
            {out, outliers_listed(result), listed_outlier, list}, {.result = result}, report};
        set_result(object, report, result);
        json_add_stream(object, "outliers", &list->stream);
    }
}

/* Both figures are there only if a tracer ran to its end. */
static void add_span_counts(json_object *lost, const struct report *report)
{
    static const char *const keys[] = {FACT_GENERATED, FACT_DELIVERED};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        uint64_t sum = 0;
        bool is_known = false;

        vector_for_each (member, &report->participants) {
            int64_t count = facts_get_number(&member->facts, keys[i], -1);

            sum += (uint64_t)MAX(count, 0);
            is_known |= count >= 0;
        }
        if (is_known)
            json_set_number(lost, keys[i], sum);
    }
}

static void add_advice(json_object *array, const struct report *report)
{
    vector_for_each (advice, &report->advice) {
        json_object *entry = json_append_object(array);

        json_set_text(entry, "remedy", advice->remedy);
        json_set_text(entry, "text", advice->text);
        json_set_text(entry, "command", advice->command);
        json_set_text(entry, "kind", kind_name(advice->kind));
        json_set_text(entry, "side", side_name(advice->participant));
        json_set_number(entry, "ns", advice->ns);
    }
}

static void add_participants(json_object *array, const struct report *report)
{
    vector_for_each (member, &report->participants) {
        json_object *entry = json_append_object(array);
        const struct facts *of_host = report_facts(report, member->described.host);

        json_set_number(entry, "id", (uint64_t)(member - report->participants.items));
        json_set_text(entry, "host", facts_get(of_host, FACT_HOSTNAME));
        json_set_number(entry, "clock", member->described.clock);
        json_set_text(entry, "role",
                      member->described.role == ROLE_INITIATOR ? "initiator" : "responder");
        json_set_flag(entry, "traced", facts_get(&member->facts, FACT_TRACED));
    }
}

static void add_context(json_object *document, const struct report *report)
{
    json_object *counters = json_add_array(document, "counters");
    json_object *notes = json_add_array(document, "notes");
    json_object *facts = json_add_object(document, "facts");

    vector_for_each (counter, &report->counters) {
        json_object *entry = json_append_object(counters);

        json_set_text(entry, "name", counter->name);
        json_set_text(entry, "side", side_name(counter->participant));
        json_set_number(entry, "increase", counter->increase);
    }
    vector_for_each (note, &report->notes) {
        json_object *entry = json_append_object(notes);

        json_set_text(entry, "text", note->text);
        json_set_text(entry, "side", side_name(note->participant));
    }
    for (unsigned participant = 0; participant <= PARTICIPANT_PEER; participant++) {
        json_object *of_side = json_add_object(facts, side_name(participant));

        vector_for_each (fact, &report_facts(report, participant)->list)
            json_set_text(of_side, fact->key, fact->value);
    }
}

int report_json_write(FILE *out, const struct report *report)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    struct outlier_list *lists = calloc(report->results.count + 1, sizeof(*lists));

    if (!lists)
        return -ENOMEM;
    json_object *document = json_document(facts_get(facts, FACT_COMMAND), &report->losses);
    add_span_counts(json_object_object_get(document, "lost"), report);
    json_set_text(document, "transport", facts_get(facts, FACT_TRANSPORT));
    json_object *traced = json_add_object(document, "traced");
    for (unsigned participant = 0; participant <= PARTICIPANT_PEER; participant++)
        json_set_flag(traced, side_name(participant),
                      facts_get(report_facts(report, participant), FACT_TRACED));
    json_set_text(document, "error", facts_get(facts, FACT_ERROR));
    json_set_text(document, "narrowed", scope_of(report).words);
    if (report->job)
        job_json_fill(json_add_object(document, "job"), report);
    add_results(json_add_array(document, "results"), report, out, lists);
    add_advice(json_add_array(document, "advice"), report);
    add_participants(json_add_array(document, "participants"), report);
    add_context(document, report);
    int error = json_write(out, document);
    for (size_t i = 0; i < report->results.count; i++)
        outlier_reader_free(&lists[i].reader);
    free(lists);
    return error;
}
