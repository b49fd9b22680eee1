#include <math.h>

#include "output/comparison_report.h"
#include "output/comparison_words.h"
#include "output/csv/csv.h"
#include "output/json/json_build.h"

static const char *const run_keys[RUN_COUNT] = {"before", "after"};
static const char *const change_names[] = {"noise", "lower", "higher"};
static const char *const unit_names[] = {"ns", "ns_per_second", "events", "events_per_second",
                                         "percent"};

static bool is_whole(enum compared_unit unit)
{
    return unit != UNIT_EVENTS_PER_SECOND && unit != UNIT_PERCENT;
}

static uint64_t rounded(double value)
{
    return (uint64_t)llround(fmin(value, 9e18));
}

static void set_value(json_object *object, const char *key, double value, enum compared_unit unit)
{
    if (is_whole(unit))
        json_set_number(object, key, rounded(value));
    else
        json_set_real(object, key, value);
}

static void add_estimates(json_object *item, const struct compared_row *row)
{
    json_set_text(item, "unit", unit_names[row->unit]);
    for (int run = 0; run < RUN_COUNT; run++) {
        json_object *estimate = json_add_object(item, run_keys[run]);

        set_value(estimate, "value", row->runs[run].value, row->unit);
        set_value(estimate, "low", row->runs[run].low, row->unit);
        set_value(estimate, "high", row->runs[run].high, row->unit);
    }
    json_set_text(item, "change", change_names[change_of(row)]);
}

static void add_result(json_object *item, const struct compared_result *result)
{
    json_set_text(item, "name", result->name);
    if (result->threshold_ns) {
        json_set_number(item, "message_bytes", result->message_bytes);
        json_set_number(item, "threshold_ns", result->threshold_ns);
    }
    json_object *counts = result->counted ? json_add_object(item, result->counted) : NULL;
    for (int run = 0; counts && run < RUN_COUNT; run++)
        json_set_number(counts, run_keys[run], result->counts[run]);

    json_object *figures = json_add_object(item, "figures");
    vector_for_each (row, &result->figures)
        add_estimates(json_add_object(figures, row->name), row);

    json_object *causes = json_add_array(item, "causes");
    vector_for_each (row, &result->causes) {
        json_object *cause = json_append_object(causes);

        json_set_text(cause, "kind", row->kind);
        json_set_text(cause, "name", row->name);
        json_set_text(cause, "detail", row->detail);
        json_set_text(cause, "source", row->source);
        json_set_text(cause, "side", row->side);
        add_estimates(cause, row);
    }
}

int comparison_json_write(FILE *out, const struct comparison *comparison)
{
    json_object *document = json_document("diff", &comparison->losses);
    json_object *files = json_add_object(document, "files");

    for (int run = 0; run < RUN_COUNT; run++)
        json_set_text(files, run_keys[run], comparison->files[run]);
    json_set_text(document, "headline",
                  names_intern(comparison->names, comparison_headline(comparison).text));
    json_set_text(document, "measured_by", comparison->command);
    json_set_number(document, "repeats", comparison->repeats);

    json_object *results = json_add_array(document, "results");
    vector_for_each (result, &comparison->results)
        add_result(json_append_object(results), result);

    json_object *setup = json_add_array(document, "setup");
    vector_for_each (change, &comparison->changes) {
        json_object *item = json_append_object(setup);

        json_set_text(item, "side", side_name(change->participant));
        json_set_text(item, "key", change->key);
        for (int run = 0; run < RUN_COUNT; run++)
            json_set_text(item, run_keys[run], change->values[run]);
    }
    json_set_texts(document, "notes", comparison->notes.items, comparison->notes.count);
    return json_write(out, document);
}

static void write_row(struct csv *csv, const struct compared_result *result,
                      const struct compared_row *row, const char *table)
{
    const char *const texts[] = {
        table, row->kind, row->name, row->detail, row->source, row->side, unit_names[row->unit]};

    csv_text(csv, result->name);
    csv_number(csv, result->message_bytes);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        csv_text(csv, texts[i]);
    for (int run = 0; run < RUN_COUNT; run++) {
        const double values[] = {row->runs[run].value, row->runs[run].low, row->runs[run].high};

        for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
            if (is_whole(row->unit))
                csv_number(csv, rounded(values[i]));
            else
                csv_real(csv, values[i]);
        }
    }
    csv_text(csv, change_names[change_of(row)]);
    csv_end_row(csv);
}

int comparison_csv_write(FILE *out, const struct comparison *comparison)
{
    struct csv csv = {.out = out};

    fputs("result,message_bytes,table,kind,name,detail,source,side,unit,"
          "before,before_low,before_high,after,after_low,after_high,change\r\n",
          out);
    vector_for_each (result, &comparison->results) {
        vector_for_each (row, &result->figures)
            write_row(&csv, result, row, "figures");
        vector_for_each (row, &result->causes)
            write_row(&csv, result, row, "causes");
    }
    return 0;
}
