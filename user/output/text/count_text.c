#include <inttypes.h>

#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
#include "output/count_formats.h"

#define NAME_WIDTH 30

static const struct section {
    const char *title;
    unsigned classes;
    bool by_name;
    bool by_mode;
    bool has_time;
} sections[] = {
    {"interrupts", TALLY_INTERRUPTS, true, true, true},
    {"softirqs", TALLY_ONLY(TALLY_SOFTIRQ), true, false, true},
    {"syscalls", TALLY_ONLY(TALLY_SYSCALL), true, false, true},
    {"page faults", TALLY_ONLY(TALLY_FAULT), false, true, true},
    {"context switches", TALLY_ONLY(TALLY_SWITCH), true, false, true},
    {"other traps", TALLY_ONLY(TALLY_TRAP), true, false, false},
};

static void write_entry(FILE *out, const struct count_view *view, const struct section *section,
                        const struct tally_entry *entry)
{
    int indent = entry->name ? 2 : 0;
    bool timed = view->timed && section->has_time && entry->count;

    fprintf(out, "%*s%-*s %14s", indent, "", NAME_WIDTH - indent,
            entry->name ? PRINTABLE(entry->name) : section->title, format_count(entry->count).text);
    if (section->by_mode)
        fprintf(out, " %11s %11s", format_count(entry->user).text,
                format_count(entry->count - entry->user).text);
    if (timed)
        fprintf(out, "%*s %10s %10s", section->by_mode ? 0 : 24, "",
                format_duration(entry->ns).text, format_duration(entry->ns / entry->count).text);
    fputc('\n', out);
}

static void write_section(FILE *out, const struct count_view *view, const struct section *section,
                          const struct tally *tally)
{
    struct tally_entry sum = tally_sum(tally, section->classes);
    uint64_t names = 0;

    if (view->without_syscalls && section->classes == TALLY_ONLY(TALLY_SYSCALL)) {
        fprintf(out, "%-*s %14s\n", NAME_WIDTH, section->title, "not counted");
        return;
    }
    write_entry(out, view, section, &sum);
    vector_for_each (entry, &tally->entries)
        if (section->by_name && section->classes & TALLY_ONLY(entry->class) &&
            (++names <= view->limit || !view->limit))
            write_entry(out, view, section, entry);
    if (view->limit && names > view->limit)
        fprintf(out, "  %" PRIu64 " more; --top 0 shows all\n", names - view->limit);
}

static void write_instructions(FILE *out, const struct calibration *calibration,
                               const struct tally *tally)
{
    struct overcount_trial trial = overcount_trial_of(tally);
    int64_t corrected = overcount_corrected(&calibration->overcount, &trial);

    fprintf(out, "%-*s %14s\n", NAME_WIDTH, "user instructions",
            format_count((uint64_t)trial.counted).text);
    fprintf(out, "%-*s %14s   less %g an interrupt and %g a fault (%s)\n", NAME_WIDTH,
            "  corrected", format_count((uint64_t)MAX(corrected, 0)).text,
            (double)calibration->overcount.per_interrupt / OVERCOUNT_ONE,
            (double)calibration->overcount.per_fault / OVERCOUNT_ONE,
            calibration->measured ? "calibrated" : "assumed; see --calibrate");
    fprintf(out, "%-*s %14s\n", NAME_WIDTH, "user cycles",
            format_count(tally_count_of(tally, TALLY_METER, TALLY_CYCLES)).text);
}

static void write_breakdown(FILE *out, const struct count_result *result, const char *title,
                            const struct tally *tally)
{
    fprintf(out, "\n%-*s %14s %11s %11s%s\n", NAME_WIDTH, title, "count", "in user", "in kernel",
            result->view.timed ? "       time       each" : "");
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        write_section(out, &result->view, &sections[i], tally);
    if (!result->no_pmu)
        write_instructions(out, &result->calibration, tally);
}

static void write_counts(FILE *out, const struct count_result *result)
{
    const struct task_counts *whole = &result->whole;
    size_t processes = whole->processes.count;
    uint64_t shown = 0;

    fprintf(out, "%s: %s %s, %s on a CPU in %s\n", PRINTABLE(result->headline),
            format_count(processes).text, processes == 1 ? "process" : "processes",
            format_duration(tally_count_of(&whole->total, TALLY_METER, TALLY_CPU_NS)).text,
            format_duration(whole->end_ns - whole->start_ns).text);
    write_breakdown(out, result, "", &whole->total);
    if (processes > 1 || (processes && whole->processes.items[0].threads.count)) {
        fputc('\n', out);
        count_text_table(out, result, whole);
    }
    vector_for_each (process, &whole->processes) {
        char title[128];

        if (!result->view.per_process || (result->view.limit && shown++ >= result->view.limit))
            break;
        snprintf(title, sizeof(title), "%.100s (pid %" PRIu32 ")", PRINTABLE(process->task.comm),
                 process->task.pid);
        write_breakdown(out, result, title, &process->tally);
    }
}

static void write_check(FILE *out, const struct interrupt_check *check)
{
    enum check_verdict verdict = interrupt_check_verdict(check);
    char cpu[16] = "all";

    if (check->cpu >= 0)
        snprintf(cpu, sizeof(cpu), "%d", check->cpu);
    fprintf(out, "%5s %4s %10s %10s to %-10s %-8s %s", PRINTABLE(check->row), cpu,
            verdict == CHECK_UNTRACEABLE ? "-" : format_count(check->traced).text,
            format_count(check->low).text, format_count(check->high).text,
            (const char *[]){"agrees", "DIFFERS", "untraced"}[verdict],
            PRINTABLE(check->description));
    if (verdict == CHECK_UNTRACEABLE)
        fprintf(out, ": %s", PRINTABLE(check->why_untraceable));
    fputc('\n', out);
}

static void write_checks(FILE *out, const struct count_result *result)
{
    size_t verdicts[CHECK_UNTRACEABLE + 1] = {0};
    const char *last_named = NULL;

    fprintf(out, "\n%5s %4s %10s   /proc/interrupts grew by\n", "row", "cpu", "traced");
    vector_for_each (check, &result->checks) {
        verdicts[interrupt_check_verdict(check)]++;
        if (check->high || check->traced)
            write_check(out, check);
    }
    fprintf(out,
            "%zu counters agree, %zu differ; rows that cannot be traced:", verdicts[CHECK_AGREES],
            verdicts[CHECK_DIFFERS]);
    vector_for_each (check, &result->checks) {
        if (check->why_untraceable && !text_equal(check->row, last_named)) {
            fprintf(out, " %s", PRINTABLE(check->row));
            last_named = check->row;
        }
    }
    fputs(last_named ? "\n" : " none\n", out);
}

static void write_calibration(FILE *out, const struct calibration *calibration)
{
    const struct overcount_trial *check = &calibration->check;
    double per_interrupt = (double)calibration->overcount.per_interrupt / OVERCOUNT_ONE;
    double per_fault = (double)calibration->overcount.per_fault / OVERCOUNT_ONE;

    fprintf(out, "this CPU overcounts by %g instructions an interrupt and %g a fault",
            per_interrupt, per_fault);
    fprintf(out, " (--overcount %g,%g)\n", per_interrupt, per_fault);
    fprintf(
        out, "a loop of %s read %s under %s interrupts and %s faults; residual %+" PRId64 "\n",
        format_count((uint64_t)check->expected).text, format_count((uint64_t)check->counted).text,
        format_count((uint64_t)check->interrupts).text, format_count((uint64_t)check->faults).text,
        overcount_corrected(&calibration->overcount, check) - check->expected);
}

static void write_summary(FILE *out, const struct count_result *result)
{
    if (result->calibration.measured)
        write_calibration(out, &result->calibration);
    if (result->has_counts)
        write_counts(out, result);
    if (result->verified)
        write_checks(out, result);
    if (!result->has_counts && !result->inexact)
        return;
    fputc('\n', out);
    if (result->no_pmu)
        fprintf(out, "instructions and cycles are unavailable: %s\n", PRINTABLE(result->no_pmu));
    if (result->unseen)
        fprintf(out, "not visible: %s\n", PRINTABLE(result->unseen));
    if (result->inexact)
        fprintf(out, "NOT EXACT: %s\n", PRINTABLE(result->inexact));
    else
        fputs("exact: nothing was skipped or dropped\n", out);
}

static void write_report(FILE *out, const struct report *report, bool with_intervals)
{
    struct count_result result;

    if (count_result_read(report, &result)) {
        log_error("out of memory");
    } else {
        vector_for_each (interval, &result.intervals)
            if (with_intervals)
                count_text_interval(out, &result, interval);
        write_summary(out, &result);
    }
    vector_for_each (note, &report->notes)
        fprintf(out, "%s\n", PRINTABLE(note->text));
    count_result_free(&result);
}

void count_text_summary(FILE *out, const struct report *report)
{
    write_report(out, report, false);
}

void count_text_write(FILE *out, const struct report *report,
                      UNUSED const struct text_options *options)
{
    write_report(out, report, true);
}
