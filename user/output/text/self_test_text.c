/* The table of `doctor --self-test`. It leaves out the host's name, so that it can be shared. */
#include "base/text.h"
#include "model/host_keys.h"
#include "output/checkup_formats.h"

static void print_host(FILE *out, const struct checkup *checkup)
{
    const struct facts *facts = &checkup->facts;
    const char *separator = "cannot trace: ";

    fprintf(out, "whylat %s  Linux %s  %s  cpu %s of %s  hypervisor %s  clock %s\n", WHYLAT_VERSION,
            PRINTABLE(facts_get(facts, FACT_KERNEL)), PRINTABLE(facts_get(facts, HOST_MACHINE)),
            PRINTABLE(facts_get(facts, HOST_CPUS)), PRINTABLE(facts_get(facts, HOST_ONLINE)),
            PRINTABLE(facts_get(facts, HOST_HYPERVISOR) ?: "unknown"),
            PRINTABLE(facts_get(facts, HOST_CLOCKSOURCE) ?: "unknown"));
    vector_for_each (line, &checkup->tracing) {
        if (line->state != FINDING_FINE) {
            fprintf(out, "%s%s", separator, line->name);
            separator = ", ";
        }
    }
    fputs(*separator == ',' ? "\n\n" : "\n", out);
}

static void print_row(FILE *out, const struct self_test_row *row)
{
    char error[16] = "-";

    if (row->timed)
        snprintf(error, sizeof(error), "%+.0f%%", row->time_error * 100);
    fprintf(out, "%-15s %-31s %5u %5u %7u %10s  %s\n", row->name, row->expected, row->right,
            row->wrong, row->swamped, error, self_test_outcome_name(row->outcome));
    if (row->outcome != SELF_TEST_RIGHT && row->remark[0])
        fprintf(out, "    %s\n", PRINTABLE(row->remark));
}

void self_test_text_write(FILE *out, const struct checkup *checkup)
{
    size_t right = 0;

    print_host(out, checkup);
    fprintf(out, "%-15s %-31s %5s %5s %7s %10s  %s\n", "injected", "expected verdict", "right",
            "wrong", "swamped", "time error", "result");
    vector_for_each (row, &checkup->self_test) {
        print_row(out, row);
        right += row->outcome == SELF_TEST_RIGHT;
    }
    fprintf(out, "\n%zu of %zu right\n", right, checkup->self_test.count);
}
