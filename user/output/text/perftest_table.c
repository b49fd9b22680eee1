#include "output/text/perftest_table.h"

#include <inttypes.h>

#include "base/clock.h"

#define RULE_WIDTH 87

static const char *unit_of(const struct perftest_table *table)
{
    return table->cycles_per_ns > 0 ? "cycles" : "usec";
}

static double in_units(const struct perftest_table *table, double ns)
{
    return ns * (table->cycles_per_ns > 0 ? table->cycles_per_ns : 1e-3) / (table->halves ? 2 : 1);
}

void perftest_table_rule(const struct perftest_table *table)
{
    for (int i = 0; i < RULE_WIDTH; i++)
        fputc('-', table->out);
    fputc('\n', table->out);
}

void perftest_table_heading(const struct perftest_table *table)
{
    const char *unit = unit_of(table);

    perftest_table_rule(table);
    if (table->for_duration)
        fprintf(table->out, " #bytes        #iterations       t_avg[%s]    tps average", unit);
    else
        fputs(" #bytes #iterations", table->out);
    fprintf(table->out, "    t_min[%s]    t_max[%s]  t_typical[%s]", unit, unit, unit);
    if (!table->for_duration)
        fprintf(table->out, "    t_avg[%s]", unit);
    fprintf(table->out, "    t_stdev[%s]   99%% percentile[%s]   99.9%% percentile[%s] \n", unit,
            unit, unit);
}

void perftest_table_samples(const struct perftest_table *table, const uint64_t *durations_ns,
                            size_t count)
{
    fprintf(table->out, "#, %s\n", unit_of(table));
    for (size_t i = 0; i < count; i++)
        fprintf(table->out, "%zu, %g\n", i + 1, in_units(table, (double)durations_ns[i]));
}

static void put_time(const struct perftest_table *table, int width, double ns)
{
    fprintf(table->out, " %-*.2f", width, in_units(table, ns));
}

void perftest_table_row(const struct perftest_table *table, uint64_t message_bytes,
                        const struct histogram *durations)
{
    double mean_ns = histogram_mean(durations);

    fprintf(table->out,
            table->for_duration ? " %-13" PRIu64 " %-17" PRIu64 : " %-7" PRIu64 " %-13" PRIu64,
            message_bytes, durations->count);
    if (table->for_duration) {
        put_time(table, 14, mean_ns);
        fprintf(table->out, " %-14.2f", mean_ns > 0 ? NS_PER_SECOND / mean_ns : 0);
    }
    put_time(table, 14, (double)durations->min);
    put_time(table, 12, (double)durations->max);
    put_time(table, 18, (double)histogram_percentile(durations, 50));
    if (!table->for_duration)
        put_time(table, 14, mean_ns);
    put_time(table, 15, histogram_stddev(durations));
    put_time(table, 22, (double)histogram_percentile(durations, 99));
    put_time(table, 0, (double)histogram_percentile(durations, 99.9));
    fputc('\n', table->out);
}
