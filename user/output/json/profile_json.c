#include <errno.h>

#include "model/core_figures.h"
#include "output/json/json_build.h"
#include "output/profile_caveats.h"
#include "output/profile_formats.h"

/* One event of a profile, and the object that takes its tables. */
struct section {
    json_object *json;
    const struct profile *profile;
    const struct profile_event *event;
    uint64_t index;
};

static void set_memory(json_object *row, const struct hits *hits)
{
    json_object *levels = json_add_object(row, "levels");

    for (int level = 0; level < LEVEL_COUNT; level++)
        json_set_number(levels, memory_level_name(level), hits->levels[level]);
    if (!hits->latency_count) {
        json_set_text(row, "latency_cycles", NULL);
        return;
    }
    json_object *latency = json_add_object(row, "latency_cycles");
    json_set_number(latency, "mean", hits->latency_sum / hits->latency_count);
    json_set_number(latency, "max", hits->latency_max);
}

static void set_hits(const struct section *section, json_object *row, const struct hits *hits)
{
    json_set_number(row, "count", hits->count);
    json_set_number(row, "weight", hits->weight);
    json_set_real(row, "share", (double)hits->weight / (double)MAX(section->event->hits.weight, 1));
    if (section->event->flags & PROFILE_MEMORY)
        set_memory(row, hits);
}

static void set_line(json_object *row, const char *file, uint64_t line)
{
    json_set_text(row, "file", file);
    if (file)
        json_set_number(row, "line", line);
    else
        json_set_text(row, "line", NULL);
}

static void add_event(const struct section *section)
{
    const struct profile_event *event = section->event;
    json_object *json = json_add_object(section->json, "event");

    json_set_text(json, "name", event->name);
    json_set_number(json, "precise", event->precise);
    json_set_text(json, "mechanism", event->mechanism);
    json_set_number(json, "period", event->period);
    json_set_number(json, "frequency", event->frequency);
    json_set_flag(json, "fixed_period", event->flags & PROFILE_FIXED_PERIOD);
    json_set_number(json, "counted", event->counted);
    json_set_number(json, "exact_samples", event->exact_samples);
    json_set_number(json, "lost", event->lost);
    json_set_number(json, "throttles", event->throttles);
    json_set_flag(json, "multiplexed", profile_is_multiplexed(event));
    json_set_number(json, "enabled_ns", event->enabled_ns);
    json_set_number(json, "running_ns", event->running_ns);
    json_set_number(section->json, "samples", event->hits.count);
    json_set_number(section->json, "weight", event->hits.weight);
    if (event->flags & PROFILE_MEMORY) {
        json_set_number(json, "min_latency_cycles", event->min_latency);
        set_memory(section->json, &event->hits);
    }
}

static int add_code(const struct section *section, const char *key, enum profile_view view)
{
    json_object *rows = json_add_array(section->json, key);
    struct profile_groups groups = {0};
    int error = profile_group(section->profile, section->index, view, &groups);

    vector_for_each (group, &groups.list) {
        json_object *row = json_append_object(rows);

        if (view == VIEW_ADDRESS)
            json_set_address(row, "ip", group->ip);
        if (view == VIEW_ADDRESS || view == VIEW_FUNCTION)
            json_set_text(row, "symbol", group->symbol);
        if (view == VIEW_ADDRESS)
            json_set_number(row, "offset", group->offset);
        json_set_text(row, "object", group->object);
        set_hits(section, row, &group->hits);
        if (view == VIEW_OBJECT)
            json_set_text(row, "path", group->path);
        if (view == VIEW_LINE || (view == VIEW_ADDRESS && group->file))
            set_line(row, group->file, group->line);
        if (view == VIEW_ADDRESS) {
            json_set_address(row, "object_address", group->object_address);
            json_set_flag(row, "kernel", group->flags & ADDRESS_KERNEL);
            json_set_flag(row, "spin", group->flags & ADDRESS_SPIN);
        }
    }
    vector_free(&groups.list);
    return error;
}

static void add_processes(const struct section *section)
{
    json_object *rows = json_add_array(section->json, "processes");

    vector_for_each (process, &section->profile->processes) {
        if (process->event != section->index)
            continue;
        json_object *row = json_append_object(rows);
        json_set_number(row, "pid", process->pid);
        json_set_text(row, "comm", process->comm);
        set_hits(section, row, &process->hits);
    }
}

static void add_data(const struct section *section, const char *key, const profile_data_list *list)
{
    json_object *rows = json_add_array(section->json, key);

    vector_for_each (data, list) {
        if (data->event != section->index)
            continue;
        json_object *row = json_append_object(rows);
        json_set_address(row, "address", data->address);
        json_set_text(row, "symbol", data->symbol);
        json_set_number(row, "offset", data->offset);
        json_set_text(row, "region", data->region);
        json_set_number(row, "pid", data->pid);
        set_hits(section, row, &data->hits);
    }
}

static void add_stacks(const struct section *section)
{
    json_object *rows = json_add_array(section->json, "stacks");
    const char *names[PROFILE_MAX_DEPTH];

    vector_for_each (frame, &section->profile->frames) {
        if (frame->event != section->index || !frame->count)
            continue;
        size_t depth = profile_stack(section->profile, frame, names);
        json_object *row = json_append_object(rows);
        json_set_text(row, "comm", names[0]);
        json_object *frames = json_add_array(row, "frames");
        for (size_t i = 1; i < depth; i++)
            json_object_array_add(frames, json_object_new_string(names[i]));
        json_set_number(row, "count", frame->count);
        json_set_number(row, "weight", frame->weight);
    }
}

static void add_listing(const struct section *section)
{
    json_object *rows = json_add_array(section->json, "listing");

    vector_for_each (line, &section->profile->listing) {
        if (line->event != section->index)
            continue;
        json_object *row = json_append_object(rows);
        json_set_text(row, "symbol", line->symbol);
        json_set_number(row, "offset", line->offset);
        json_set_text(row, "object", line->object);
        json_set_address(row, "object_address", line->object_address);
        json_set_text(row, "instruction", line->text);
        json_set_number(row, "count", line->count);
        set_line(row, line->file, line->line);
        json_set_flag(row, "starts_block", line->flags & LISTING_BLOCK_START);
        json_set_flag(row, "spin", line->flags & LISTING_SPIN);
    }
}

static void add_doubts(const struct section *section)
{
    json_object *rows = json_add_array(section->json, "uneven");
    json_object *sentences = json_add_array(section->json, "caveats");
    struct caveats caveats;

    vector_for_each (uneven, &section->profile->uneven) {
        if (uneven->event != section->index)
            continue;
        json_object *row = json_append_object(rows);
        json_set_text(row, "symbol", uneven->symbol);
        json_set_number(row, "offset", uneven->offset);
        json_set_text(row, "object", uneven->object);
        json_set_text(row, "reason", uneven->reason);
        json_set_text(row, "explanation", uneven->explanation);
        json_set_number(row, "instructions", uneven->instructions);
        json_set_number(row, "samples", uneven->samples);
        json_set_number(row, "fewest", uneven->fewest);
        json_set_number(row, "most", uneven->most);
    }
    profile_caveats(section->profile, section->index, &caveats);
    for (size_t i = 0; i < caveats.count; i++)
        json_object_array_add(sentences, json_object_new_string(caveats.sentences[i]));
}

static int add_section(json_object *json, const struct profile *profile, size_t index,
                       int64_t views)
{
    const struct section section = {json, profile, &profile->events.items[index], index};

    add_event(&section);
    int error = add_code(&section, "rows", VIEW_ADDRESS)
                    ?: add_code(&section, "functions", VIEW_FUNCTION)
                       ?: add_code(&section, "objects", VIEW_OBJECT);
    if (!error && views & 1 << VIEW_LINE)
        error = add_code(&section, "lines", VIEW_LINE);
    add_processes(&section);
    if (views & 1 << VIEW_DATA) {
        add_data(&section, "regions", &profile->regions);
        add_data(&section, "data", &profile->data);
    }
    if (profile->frames.count)
        add_stacks(&section);
    if (profile->listing.count)
        add_listing(&section);
    add_doubts(&section);
    return error;
}

static void set_figure(json_object *json, const char *key, double figure)
{
    if (figure < 0)
        json_set_text(json, key, NULL);
    else
        json_set_real(json, key, figure);
}

static void add_core(json_object *document, const struct profile *profile)
{
    struct core_figures figures = core_figures_of(profile);
    json_object *core = json_add_object(document, "core");

    set_figure(core, "gigahertz", figures.gigahertz);
    set_figure(core, "reference_ratio", figures.reference_ratio);
    set_figure(core, "instructions_per_cycle", figures.instructions_per_cycle);
    json_set_text(core, "shares_of", figures.shares_of_cycles ? "cycles" : "slots");
    for (int use = 0; use < SLOT_USE_COUNT; use++)
        set_figure(core, slot_use_name(use), figures.shares[use]);
}

/* The first event's tables are at the top level, and the others have the same shape. */
int profile_json_write(FILE *out, const struct report *report)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    int64_t views = facts_get_number(facts, FACT_PROFILE_VIEWS, 0);
    json_object *document = json_document("profile", &report->losses);
    struct profile profile;
    int error = profile_from_report(report, &profile);

    json_set_text(document, "target", facts_get(facts, FACT_PROFILE_TARGET));
    json_set_signed(document, "duration_ns", facts_get_number(facts, FACT_PROFILE_DURATION, 0));
    if (!error && profile.events.count)
        error = add_section(document, &profile, 0, views);
    json_object *others = json_add_array(document, "other_events");
    for (size_t i = 1; i < profile.events.count && !error; i++)
        error = add_section(json_append_object(others), &profile, i, views);
    add_core(document, &profile);
    json_object *notes = json_add_array(document, "notes");
    vector_for_each (note, &report->notes)
        json_set_text(json_append_object(notes), "text", note->text);
    profile_free(&profile);
    if (!error)
        return json_write(out, document);
    json_object_put(document);
    return -ENOMEM;
}
