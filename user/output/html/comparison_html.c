/* A comparison as page/diff.js reads it. */
#include <errno.h>

#include "output/comparison_report.h"
#include "output/comparison_words.h"
#include "output/html/html_frame.h"
#include "output/html/html_result.h"
#include "output/json/json_build.h"

static void add_row(json_object *rows, const struct compared_row *row)
{
    json_object *item = json_append_object(rows);
    json_object *runs = json_add_array(item, "runs");

    json_set_text(item, "label", row->label);
    json_set_text(item, "kind", row->kind);
    json_set_text(item, "side", row->side);
    json_set_text(item, "change", comparison_change(row).text);
    json_set_text(item, "verdict", comparison_verdict(row));
    for (int run = 0; run < RUN_COUNT; run++) {
        json_object *estimate = json_append_object(runs);

        json_set_text(estimate, "text", comparison_value(row->runs[run].value, row->unit).text);
        json_set_real(estimate, "value", row->runs[run].value);
        json_set_real(estimate, "low", row->runs[run].low);
        json_set_real(estimate, "high", row->runs[run].high);
    }
}

static int add_result(json_object *item, const struct compared_result *result)
{
    json_object *figures = json_add_array(item, "figures");
    json_object *causes = json_add_array(item, "causes");
    json_object *runs = json_add_array(item, "runs");

    json_set_text(item, "name", result->name);
    json_set_number(item, "bytes", result->message_bytes);
    json_set_text(item, "counted", result->counted);
    json_set_text(item, "causesTitle", result->causes_title);
    vector_for_each (row, &result->figures)
        add_row(figures, row);
    vector_for_each (row, &result->causes)
        add_row(causes, row);
    for (int run = 0; run < RUN_COUNT; run++) {
        json_object *latency = json_append_object(runs);

        json_set_number(latency, "count", result->counts[run]);
        if (result->histograms[run] && html_histogram_fill(latency, result->histograms[run]))
            return -ENOMEM;
    }
    return 0;
}

static int fill_comparison(json_object *object, const struct comparison *comparison)
{
    json_object *results = json_add_array(object, "results");
    json_object *setup = json_add_array(object, "setup");

    json_set_text(object, "headline",
                  names_intern(comparison->names, comparison_headline(comparison).text));
    json_set_texts(object, "files", comparison->files, RUN_COUNT);
    json_set_texts(object, "notes", comparison->notes.items, comparison->notes.count);
    json_set_number(object, "repeats", comparison->repeats);
    vector_for_each (change, &comparison->changes) {
        json_object *item = json_append_object(setup);

        json_set_text(item, "side", side_name(change->participant));
        json_set_text(item, "key", change->key);
        json_set_texts(item, "values", change->values, RUN_COUNT);
    }
    vector_for_each (result, &comparison->results)
        if (add_result(json_append_object(results), result))
            return -ENOMEM;
    return 0;
}

int comparison_html_write(FILE *out, const struct comparison *comparison)
{
    json_object *data = json_object_new_object();

    if (fill_comparison(json_add_object(data, "diff"), comparison)) {
        json_object_put(data);
        return -ENOMEM;
    }
    html_frame_begin(out);
    return html_frame_data(out, data) ?: html_frame_end(out);
}
