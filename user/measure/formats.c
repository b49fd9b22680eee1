#include "measure/formats.h"

#include "base/text.h"
#include "output/count_formats.h"
#include "output/csv/report_csv.h"
#include "output/json/report_json.h"
#include "output/profile_formats.h"

/* The first serves every command without a row of its own. */
static const struct report_writers writers[] = {
    {"run", report_text_write, report_json_write, report_csv_write, NULL},
    {"count", count_text_write, count_json_write, count_csv_write, NULL},
    {"profile", profile_text_write, profile_json_write, profile_csv_write, profile_folded_write},
};

const struct report_writers *formats_writers(const struct report *report)
{
    const char *command = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_COMMAND);

    for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
        if (text_equal(command, writers[i].command))
            return &writers[i];
    return writers;
}

bool formats_has_latency(const struct report *report)
{
    return formats_writers(report) == writers;
}
