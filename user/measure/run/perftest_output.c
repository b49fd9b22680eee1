#include "measure/run/perftest_output.h"

#include <errno.h>

#include "base/clock.h"
#include "base/order.h"

/* The counter that perftest calls cycles: it ticks at a fixed rate. */
static uint64_t read_cycles(void)
{
#ifdef __aarch64__
    uint64_t cycles = 0;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return __builtin_ia32_rdtsc();
#endif
}

static void start_table(struct perftest_output *output, const struct engine_info *engine)
{
    static const char *const titles[OPERATION_COUNT] = {"RDMA_Write", "Send", "RDMA_Read",
                                                        "Atomic"};
    struct perftest_table *table = &output->table;

    table->halves = engine->shape == SHAPE_PING_PONG;
    if (output->in_cycles)
        table->cycles_per_ns = (double)(read_cycles() - output->start_cycles) /
                               (double)(clock_now_ns() - output->start_ns);
    perftest_table_rule(table);
    /* Another transport must not pass for RDMA. */
    fprintf(table->out, "%20s%s Latency Test\n %s\n", "",
            engine->flags & SERIES_VERBS ? titles[engine->operation] : "Non-RDMA", engine->summary);
    perftest_table_heading(table);
    output->has_heading = true;
}

static int print_series(void *context, const struct series_outcome *outcome)
{
    struct perftest_output *output = context;
    const struct perftest_table *table = &output->table;
    size_t count = outcome->histogram->count;

    if (!count)
        return 0;
    if (output->only_mean) {
        int messages = outcome->engine->shape == SHAPE_PING_PONG ? 2 : 1;

        fprintf(table->out, "%f\n",
                (double)outcome->histogram->sum / (double)count / messages / NS_PER_US);
        return fflush(table->out) ? -errno : 0;
    }
    if (!output->has_heading)
        start_table(output, outcome->engine);
    if (output->lists_unsorted)
        perftest_table_samples(table, outcome->samples, count);
    if (output->lists_sorted) {
        qsort(outcome->samples, count, sizeof(*outcome->samples), order_u64);
        perftest_table_samples(table, outcome->samples, count);
    }
    if (output->lists_unsorted || output->lists_sorted)
        perftest_table_heading(table);
    perftest_table_row(table, outcome->message_bytes, outcome->histogram);
    return fflush(table->out) ? -errno : 0;
}

static void end_table(void *context, FILE *out UNUSED, const struct report *report UNUSED)
{
    struct perftest_output *output = context;

    if (output->has_heading)
        perftest_table_rule(&output->table);
}

void perftest_output_attach(struct perftest_output *output, const struct run_settings *settings,
                            struct outputs_options *outputs, struct run_observer *observer)
{
    output->table = (struct perftest_table){.out = stdout, .for_duration = !settings->iterations};
    output->start_cycles = read_cycles();
    output->start_ns = clock_now_ns();
    *observer = (struct run_observer){print_series, output};
    outputs->text_to_stderr = true;
    outputs->write_table = end_table;
    outputs->table_context = output;
}
