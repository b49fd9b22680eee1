#include "commands/count/verify.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "model/count_result.h"

int verification_switch(struct verification *verification, struct counter_session *counter,
                        bool counting)
{
    struct interrupt_table *before = &verification->tables[counting ? BEFORE_START : BEFORE_STOP];
    int error = interrupt_table_read(before);

    /* An interrupt under way could be in the file and not yet in our table, or the reverse. */
    counter_settle(counter);
    counter_set_counting(counter, counting);
    counter_settle(counter);
    if (!error)
        error = interrupt_table_read(before + 1);
    return error ? log_failure(error, "--verify cannot read /proc/interrupts: %s", strerror(-error))
                 : 0;
}

struct traced_key {
    const char *row;
    int64_t cpu;
};

struct comparison {
    const struct verification *verification;
    const struct feed *feed;
    struct map traced;
};

static int add_traced(void *context, const struct counter_row *row)
{
    struct comparison *comparison = context;
    const char *name = names_intern(comparison->feed->names, row->row);
    const int cpus[] = {row->cpu, INTERRUPT_HOST_WIDE};

    for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
        uint64_t *count = map_insert(&comparison->traced, &(struct traced_key){name, cpus[i]});

        if (!count)
            return -ENOMEM;
        *count += row->count;
    }
    return 0;
}

static const char *why_untraceable(const char *row)
{
    static const char *const reasons[][2] = {
        {"TLB", "part of CAL, with no vector of its own"},
        {"PMI", "arrives as an NMI, and is counted there"},
        {"MCP", "polls, not interrupts"},
        {"RTR", "retries, not interrupts"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
        if (text_equal(row, reasons[i][0]))
            return reasons[i][1];
    return "no tracepoint in this kernel";
}

static int send_check(const struct comparison *comparison, struct interrupt_check check,
                      const struct interrupt_row *const rows[READINGS])
{
    uint32_t counts[READINGS] = {0};
    bool always_online = true;

    for (int i = 0; i < READINGS; i++)
        always_online &= interrupt_table_count(&comparison->verification->tables[i], rows[i],
                                               check.cpu, &counts[i]);
    struct traced_key key = {text_starts_with(check.row, "IPI") ? check.description : check.row,
                             check.cpu};
    const uint64_t *traced = map_find(&comparison->traced, &key);
    check.traced = traced ? *traced : 0;
    if (always_online) {
        check.low = (uint32_t)(counts[BEFORE_STOP] - counts[AFTER_START]);
        check.high = (uint32_t)(counts[AFTER_STOP] - counts[BEFORE_START]);
    } else {
        check.why_untraceable = names_intern(comparison->feed->names, "the CPU was offline");
    }
    return count_send_check(comparison->feed, &check);
}

static int send_row(const struct comparison *comparison, const struct interrupt_row *row,
                    bool is_traced)
{
    const struct interrupt_table *tables = comparison->verification->tables;
    struct names *names = comparison->feed->names;
    const struct interrupt_row *rows[READINGS];
    struct interrupt_check check = {
        .row = names_intern(names, row->name),
        .description = names_intern(names, row->description),
        .why_untraceable = is_traced ? NULL : names_intern(names, why_untraceable(row->name)),
        .cpu = INTERRUPT_HOST_WIDE,
    };
    int error = 0;

    for (int i = 0; i < READINGS; i++)
        rows[i] = interrupt_table_find(&tables[i], row->name);
    if (!row->is_per_cpu)
        return send_check(comparison, check, rows);
    vector_for_each (cpu, &tables[AFTER_STOP].cpus) {
        check.cpu = *cpu;
        if (!error)
            error = send_check(comparison, check, rows);
    }
    return error;
}

int verification_send(const struct verification *verification, struct counter_session *counter,
                      const struct feed *feed)
{
    struct comparison comparison = {verification, feed, MAP_OF(struct traced_key, uint64_t)};
    int error = counter_each_row(counter, add_traced, &comparison);

    vector_for_each (row, &verification->tables[AFTER_STOP].rows)
        if (!error)
            error = send_row(&comparison, row, counter_traces_row(counter, row->name));
    map_free(&comparison.traced);
    return error;
}

void verification_free(struct verification *verification)
{
    for (int i = 0; i < READINGS; i++)
        interrupt_table_free(&verification->tables[i]);
}
