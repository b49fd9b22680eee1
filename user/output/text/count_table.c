/* The table of processes, which the report, the intervals and the live view share. */
#include <inttypes.h>

#include "base/format.h"
#include "base/text.h"
#include "output/count_formats.h"

#define LINE_FORMAT "%8s  %-16s %9s %10s %8s %11s %9s %9s"

static struct formatted count_in(const struct tally *tally, unsigned classes)
{
    return format_count(tally_sum(tally, classes).count);
}

static void write_line(FILE *out, const struct count_view *view, const char *id, const char *name,
                       const struct tally *tally)
{
    const struct tally_entry *commonest = tally_largest(tally, TALLY_INTERRUPTS);

    fprintf(out, LINE_FORMAT, id, name,
            format_duration(tally_count_of(tally, TALLY_METER, TALLY_CPU_NS)).text,
            count_in(tally, TALLY_INTERRUPTS).text, count_in(tally, TALLY_ONLY(TALLY_SOFTIRQ)).text,
            view->without_syscalls ? "-" : count_in(tally, TALLY_ONLY(TALLY_SYSCALL)).text,
            count_in(tally, TALLY_ONLY(TALLY_FAULT)).text,
            count_in(tally, TALLY_ONLY(TALLY_SWITCH)).text);
    if (view->timed)
        fprintf(out, " %9s", format_duration(tally_sum(tally, TALLY_INTERRUPTS).ns).text);
    if (commonest)
        fprintf(out, "  %s", PRINTABLE(commonest->name));
    fputc('\n', out);
}

static struct formatted format_id(uint32_t id)
{
    struct formatted formatted = {"-"};

    if (id)
        snprintf(formatted.text, sizeof(formatted.text), "%" PRIu32, id);
    return formatted;
}

void count_text_table(FILE *out, const struct count_result *result,
                      const struct task_counts *task_counts)
{
    const struct count_view *view = &result->view;
    uint64_t limit = view->limit ? view->limit : UINT64_MAX;
    uint64_t lines = 0;

    fprintf(out, LINE_FORMAT "%s  mostly\n", "pid", "command", "cpu", "interrupts", "softirqs",
            "syscalls", "faults", "switches", view->timed ? "  irq time" : "");
    vector_for_each (process, &task_counts->processes) {
        if (lines++ < limit)
            write_line(out, view, format_id(process->task.pid).text, PRINTABLE(process->task.comm),
                       &process->tally);
        vector_for_each (thread, &process->threads) {
            char name[128];

            if (lines++ >= limit)
                continue;
            snprintf(name, sizeof(name), "- %.100s", PRINTABLE(thread->task.thread_comm));
            write_line(out, view, format_id(thread->task.tid).text, name, &thread->tally);
        }
    }
    if (lines > limit)
        fprintf(out, "%8s  %s more; --top 0 shows all\n", "", format_count(lines - limit).text);
    if (task_counts->processes.count != 1)
        write_line(out, view, "", "total", &task_counts->total);
}

void count_text_interval(FILE *out, const struct count_result *result,
                         const struct task_counts *task_counts)
{
    uint64_t origin_ns = result->whole.start_ns;

    fprintf(out, "%.3f to %.3f s\n", (double)SATURATING_SUB(task_counts->start_ns, origin_ns) / 1e9,
            (double)SATURATING_SUB(task_counts->end_ns, origin_ns) / 1e9);
    count_text_table(out, result, task_counts);
    fputc('\n', out);
}
