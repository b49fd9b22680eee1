#include "output/html/report_html.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "output/count_formats.h"
#include "output/html/html_points.h"
#include "output/html/html_result.h"
#include "output/json/json_build.h"
#include "output/json/json_printout.h"
#include "output/profile_formats.h"

static const unsigned char script[] = {
#include "page_script.inc"
};

static const unsigned char style[] = {
#include "page_style.inc"
};

/* The policy keeps the page from reaching any network, whatever its data holds. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"whylat " WHYLAT_VERSION "\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>whylat</title>\n<style>\n";

static const char body[] =
    "</style>\n</head>\n<body>\n<noscript>This whylat report needs JavaScript. It loads nothing "
    "from the network.</noscript>\n";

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

    json_set_text(host, "label", source->label);
    json_set_number(host, "lostEvents", losses_total(&report->losses));
    for (int kind = 0; kind < KIND_COUNT && kinds; kind++)
        json_object_array_add(kinds, json_object_new_string(kind_name(kind)));
    add_sides(host, report);
    add_remarks(host, report);
    vector_for_each (result, &report->results)
        if (html_result_fill(json_append_object(results), result, source->points, weight_limit))
            return -ENOMEM;
    return add_document(host, report);
}

/* Without a '<', no text can end the element or open a comment in it. */
static void write_data(FILE *out, const char *json)
{
    fputs("<script type=\"application/json\">", out);
    while (*json) {
        size_t length = strcspn(json, "<");

        fwrite(json, 1, length, out);
        if (json[length])
            fputs("\\u003c", out);
        json += length + (json[length] != '\0');
    }
    fputs("</script>\n", out);
}

static int write_host(FILE *out, const struct html_source *source, size_t weight_limit)
{
    json_object *host = json_object_new_object();
    const char *json = NULL;

    if (host && fill_host(host, source, weight_limit) == 0)
        json = json_object_to_json_string_ext(host, JSON_C_TO_STRING_NOSLASHESCAPE);
    if (json)
        write_data(out, json);
    json_object_put(host);
    return json ? 0 : -ENOMEM;
}

int report_html_write(FILE *out, const struct html_source *sources, size_t count)
{
    size_t results = 0;

    for (size_t i = 0; i < count; i++)
        results += sources[i].report->results.count;
    size_t weight = MAX(HTML_MAX_WEIGHT / MAX(results, 1), HTML_LEAST_SHARE);

    fputs(head, out);
    fwrite(style, 1, sizeof(style), out);
    fputs(body, out);
    for (size_t i = 0; i < count; i++)
        if (write_host(out, &sources[i], weight))
            return -ENOMEM;
    fputs("<script type=\"module\">\n", out);
    fwrite(script, 1, sizeof(script), out);
    fputs("</script>\n</body>\n</html>\n", out);
    return fflush(out) || ferror(out) ? -(errno ? errno : EIO) : 0;
}
