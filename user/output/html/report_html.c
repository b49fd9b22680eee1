#include "output/html/report_html.h"

#include <errno.h>

#include "base/text.h"
#include "model/scope.h"
#include "output/count_formats.h"
#include "output/html/html_frame.h"
#include "output/html/html_points.h"
#include "output/html/html_result.h"
#include "output/json/job_json.h"
#include "output/json/json_build.h"
#include "output/json/json_printout.h"
#include "output/profile_formats.h"

static void add_sides(json_object *host, const struct report *report)
{
    json_object *sides = json_add_array(host, "sides");

    for (unsigned participant = 0; participant < MAX(report->participants.count, ROLE_COUNT);
         participant++) {
        json_object *facts = json_append_object(sides);

        vector_for_each (fact, &report_facts(report, participant)->list)
            if (fact->key)
                json_set_text(facts, fact->key, fact->value);
    }
}

static void add_remarks(json_object *host, const struct report *report)
{
    json_object *list = json_add_array(host, "advice");

    vector_for_each (advice, &report->advice) {
        json_object *entry = json_append_object(list);

        json_set_text(entry, "text", advice->text);
        json_set_text(entry, "command", advice->command);
        json_set_number(entry, "ns", advice->ns);
    }
    list = json_add_array(host, "notes");
    vector_for_each (note, &report->notes) {
        json_object *entry = json_append_object(list);

        json_set_text(entry, "text", note->text);
        json_set_number(entry, "side", note->participant);
    }
    list = json_add_array(host, "counters");
    vector_for_each (counter, &report->counters) {
        json_object *entry = json_append_object(list);
        bool is_steal = counter->role == COUNTER_STEAL_NS;

        json_set_text(entry, "name", is_steal ? "steal time" : counter->name);
        json_set_number(entry, "increase", counter->increase);
        json_set_number(entry, "side", counter->participant);
        json_set_flag(entry, "isTime", is_steal);
    }
}

/* The page draws the tables of these commands from their JSON documents. */
static const struct {
    const char *command;
    int (*write)(FILE *out, const struct report *report);
} documents[] = {
    {"count", count_json_write},
    {"profile", profile_json_write},
};

static int add_document(json_object *host, const struct report *report)
{
    const char *command = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_COMMAND);

    for (size_t i = 0; i < ARRAY_SIZE(documents); i++) {
        struct json_printout printout;

        if (!text_equal(command, documents[i].command))
            continue;
        if (json_printout_open(&printout))
            return -ENOMEM;
        int error = documents[i].write(printout.out, report);
        return json_printout_add(&printout, host, command) ? -ENOMEM : error;
    }
    return 0;
}

static int fill_host(json_object *host, const struct html_source *source, size_t weight_limit)
{
    const struct report *report = source->report;
    json_object *results = json_add_array(host, "results");
    json_object *kinds = json_add_array(host, "kinds");
    struct html_cursor cursor = {0};

    json_set_text(host, "label", source->label);
    json_set_text(host, "narrowed", scope_of(report).words);
    json_set_text(host, "losses",
                  losses_total(&report->losses) ? losses_describe(&report->losses).text : NULL);
    for (int kind = 0; kind < KIND_COUNT && kinds; kind++)
        json_object_array_add(kinds, json_object_new_string(kind_name(kind)));
    add_sides(host, report);
    add_remarks(host, report);
    if (report->job)
        job_json_fill(json_add_object(host, "job"), report);
    vector_for_each (result, &report->results)
        if (html_result_fill(json_append_object(results), source, result, weight_limit, &cursor))
            return -ENOMEM;
    return add_document(host, report);
}

static int write_host(FILE *out, const struct html_source *source, size_t weight_limit)
{
    json_object *host = json_object_new_object();

    if (host && fill_host(host, source, weight_limit) == 0)
        return html_frame_data(out, host);
    json_object_put(host);
    return -ENOMEM;
}

int report_html_write(FILE *out, const struct html_source *sources, size_t count)
{
    size_t results = 0;

    for (size_t i = 0; i < count; i++)
        results += sources[i].report->results.count;
    size_t weight = MAX(HTML_MAX_WEIGHT / MAX(results, 1), HTML_LEAST_SHARE);

    html_frame_begin(out);
    for (size_t i = 0; i < count; i++)
        if (write_host(out, &sources[i], weight))
            return -ENOMEM;
    return html_frame_end(out);
}
