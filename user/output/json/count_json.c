#include <stddef.h>

#include "output/count_formats.h"
#include "output/json/json_build.h"

static const struct total {
    const char *key;
    const char *by_name_key; /* NULL where there is one name */
    unsigned classes;
} totals[] = {
    {"interrupts", "interrupts_by_source", TALLY_INTERRUPTS},
    {"softirqs", "softirqs_by_name", TALLY_ONLY(TALLY_SOFTIRQ)},
    {"syscalls", "syscalls_by_name", TALLY_ONLY(TALLY_SYSCALL)},
    {"page_faults", NULL, TALLY_ONLY(TALLY_FAULT)},
    {"context_switches", "context_switches_by_kind", TALLY_ONLY(TALLY_SWITCH)},
    {"traps", "traps_by_name", TALLY_ONLY(TALLY_TRAP)},
};

enum figure {
    FIGURE_COUNT,
    FIGURE_USER,
    FIGURE_KERNEL,
    FIGURE_NS,
};

static uint64_t figure_of(struct tally_entry entry, enum figure figure)
{
    return (uint64_t[]){entry.count, entry.user, entry.count - entry.user, entry.ns}[figure];
}

/* The same keys hold counts, the part of them in each mode, and times. */
static void set_figures(json_object *object, const struct count_view *view,
                        const struct tally *tally, enum figure figure, unsigned classes)
{
    for (const struct total *total = totals; total < totals + ARRAY_SIZE(totals); total++) {
        if (!(total->classes & classes))
            continue;
        if (view->without_syscalls && total->classes == TALLY_ONLY(TALLY_SYSCALL)) {
            json_set_text(object, total->key, NULL);
            json_set_text(object, total->by_name_key, NULL);
            continue;
        }
        json_set_number(object, total->key, figure_of(tally_sum(tally, total->classes), figure));
        if (!total->by_name_key)
            continue;
        json_object *by_name = json_add_object(object, total->by_name_key);
        vector_for_each (entry, &tally->entries)
            if (total->classes & TALLY_ONLY(entry->class))
                json_set_number(by_name, entry->name, figure_of(*entry, figure));
    }
}

static void set_counts(json_object *object, const struct count_result *result,
                       const struct tally *tally)
{
    const unsigned with_mode = TALLY_INTERRUPTS | TALLY_ONLY(TALLY_FAULT);
    const struct count_view *view = &result->view;

    set_figures(object, view, tally, FIGURE_COUNT, ~0U);
    set_figures(json_add_object(object, "user"), view, tally, FIGURE_USER, with_mode);
    set_figures(json_add_object(object, "kernel"), view, tally, FIGURE_KERNEL, with_mode);
    if (view->timed)
        set_figures(json_add_object(object, "time_ns"), view, tally, FIGURE_NS,
                    ~TALLY_ONLY(TALLY_TRAP));
    json_set_number(object, "cpu_ns", tally_count_of(tally, TALLY_METER, TALLY_CPU_NS));
    if (result->no_pmu) {
        json_set_text(object, "instructions", NULL);
        json_set_text(object, "instructions_corrected", NULL);
        json_set_text(object, "cycles", NULL);
        return;
    }
    struct overcount_trial trial = overcount_trial_of(tally);
    json_set_signed(object, "instructions", trial.counted);
    json_set_signed(object, "instructions_corrected",
                    overcount_corrected(&result->calibration.overcount, &trial));
    json_set_number(object, "cycles", tally_count_of(tally, TALLY_METER, TALLY_CYCLES));
}

static void set_task_counts(json_object *object, const struct count_result *result,
                            const struct task_counts *task_counts)
{
    json_set_number(object, "start_ns", task_counts->start_ns);
    json_set_number(object, "duration_ns", task_counts->end_ns - task_counts->start_ns);
    set_counts(json_add_object(object, "total"), result, &task_counts->total);
    json_object *processes = json_add_array(object, "processes");
    vector_for_each (process, &task_counts->processes) {
        json_object *item = json_append_object(processes);

        json_set_number(item, "pid", process->task.pid);
        json_set_text(item, "comm", process->task.comm ? process->task.comm : "");
        set_counts(item, result, &process->tally);
        json_object *threads = process->threads.count ? json_add_array(item, "threads") : NULL;
        vector_for_each (thread, &process->threads) {
            item = json_append_object(threads);
            json_set_number(item, "tid", thread->task.tid);
            json_set_text(item, "comm", thread->task.thread_comm ? thread->task.thread_comm : "");
            set_counts(item, result, &thread->tally);
        }
    }
}

static void set_checks(json_object *object, const struct count_result *result)
{
    static const char *const verdicts[] = {"agrees", "differs", "untraceable"};
    json_object *rows = json_add_array(object, "rows");
    bool agrees = true;

    vector_for_each (check, &result->checks) {
        json_object *item = json_append_object(rows);
        enum check_verdict verdict = interrupt_check_verdict(check);

        json_set_text(item, "row", check->row);
        json_set_text(item, "description", check->description);
        json_object_object_add(item, "cpu",
                               check->cpu < 0 ? NULL : json_object_new_int(check->cpu));
        json_object_object_add(
            item, "traced", check->why_untraceable ? NULL : json_object_new_uint64(check->traced));
        json_set_number(item, "low", check->low);
        json_set_number(item, "high", check->high);
        json_set_text(item, "verdict", verdicts[verdict]);
        json_set_text(item, "reason", check->why_untraceable);
        agrees &= verdict != CHECK_DIFFERS;
    }
    json_set_flag(object, "agrees", agrees);
}

static void set_calibration(json_object *object, const struct calibration *calibration)
{
    const struct overcount_trial *check = &calibration->check;

    json_set_real(object, "per_interrupt",
                  (double)calibration->overcount.per_interrupt / OVERCOUNT_ONE);
    json_set_real(object, "per_fault", (double)calibration->overcount.per_fault / OVERCOUNT_ONE);
    json_set_flag(object, "calibrated", calibration->measured);
    if (!calibration->measured)
        return;
    json_object *item = json_add_object(object, "check");
    json_set_signed(item, "expected", check->expected);
    json_set_signed(item, "counted", check->counted);
    json_set_signed(item, "interrupts", check->interrupts);
    json_set_signed(item, "page_faults", check->faults);
    json_set_signed(item, "residual",
                    overcount_corrected(&calibration->overcount, check) - check->expected);
}

static json_object *build_document(const struct report *report, const struct count_result *result)
{
    json_object *document = json_document("count", &report->losses);

    json_set_text(document, "target", result->headline);
    json_set_flag(document, "exact", !result->inexact);
    json_set_text(document, "inexact_reason", result->inexact);
    json_set_text(document, "no_pmu_reason", result->no_pmu);
    json_set_text(document, "not_visible", result->unseen);
    if (!result->no_pmu)
        set_calibration(json_add_object(document, "overcount"), &result->calibration);
    set_task_counts(document, result, &result->whole);
    json_object *intervals = result->intervals.count ? json_add_array(document, "intervals") : NULL;
    vector_for_each (interval, &result->intervals)
        set_task_counts(json_append_object(intervals), result, interval);
    if (result->verified)
        set_checks(json_add_object(document, "verify"), result);
    return document;
}

int count_json_write(FILE *out, const struct report *report)
{
    struct count_result result;
    int error = count_result_read(report, &result);

    if (!error)
        error = json_write(out, build_document(report, &result));
    count_result_free(&result);
    return error;
}
