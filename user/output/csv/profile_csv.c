#include "model/profile.h"
#include "output/csv/csv.h"
#include "output/profile_formats.h"

static void write_heading(struct csv *csv)
{
    static const char *const columns[] = {"event", "ip",    "symbol", "offset", "object", "file",
                                          "line",  "count", "weight", "share",  "spin"};

    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        csv_text(csv, columns[i]);
    for (int level = 0; level < LEVEL_COUNT; level++)
        csv_text(csv, memory_level_name(level));
    csv_text(csv, "mean_latency_cycles");
    csv_end_row(csv);
}

static void write_address(struct csv *csv, const struct profile_event *event,
                          const struct profile_address *address)
{
    const struct hits *hits = &address->hits;

    csv_text(csv, event->name);
    csv_address(csv, address->ip);
    csv_text(csv, address->symbol);
    csv_number(csv, address->offset);
    csv_text(csv, address->object);
    csv_text(csv, address->file);
    csv_number_if(csv, address->file != NULL, address->line);
    csv_number(csv, hits->count);
    csv_number(csv, hits->weight);
    csv_real(csv, (double)hits->weight / (double)MAX(event->hits.weight, 1));
    csv_flag(csv, address->flags & ADDRESS_SPIN);
    for (int level = 0; level < LEVEL_COUNT; level++)
        csv_number_if(csv, event->flags & PROFILE_MEMORY, hits->levels[level]);
    csv_number_if(csv, hits->latency_count > 0, hits->latency_sum / MAX(hits->latency_count, 1));
    csv_end_row(csv);
}

int profile_csv_write(FILE *out, const struct report *report)
{
    struct csv csv = {.out = out};
    struct profile profile;
    int error = profile_from_report(report, &profile);

    write_heading(&csv);
    vector_for_each (address, &profile.addresses)
        write_address(&csv, &profile.events.items[address->event], address);
    profile_free(&profile);
    return error;
}
