/* One row for each process or thread, and event. Any sum of the rows of one period is sound. */
#include "base/text.h"
#include "output/count_formats.h"
#include "output/csv/csv.h"

struct sheet {
    struct csv csv;
    const struct count_result *result;
    const struct task_counts *task_counts;
};

static void write_task(struct sheet *sheet, const struct counted_task *process,
                       const struct counted_task *thread, const struct tally *tally)
{
    const struct count_result *result = sheet->result;
    struct csv *csv = &sheet->csv;

    vector_for_each (entry, &tally->entries) {
        bool has_mode = TALLY_ONLY(entry->class) & (TALLY_INTERRUPTS | TALLY_ONLY(TALLY_FAULT));

        if (entry->class == TALLY_METER && result->no_pmu && !text_equal(entry->name, TALLY_CPU_NS))
            continue;
        csv_text(csv, sheet->task_counts == &result->whole ? "whole" : "interval");
        csv_number(csv, sheet->task_counts->start_ns);
        csv_number(csv, sheet->task_counts->end_ns);
        csv_number(csv, process->pid);
        csv_text(csv, process->comm);
        csv_number_if(csv, thread, thread ? thread->tid : 0);
        csv_text(csv, thread ? thread->thread_comm : NULL);
        csv_text(csv, tally_class_name(entry->class));
        csv_text(csv, entry->name);
        csv_number(csv, entry->count);
        csv_number_if(csv, has_mode, entry->user);
        csv_number_if(csv, has_mode, entry->count - entry->user);
        csv_number_if(csv, result->view.timed && entry->class < TALLY_TRAP, entry->ns);
        csv_flag(csv, !result->inexact);
        csv_end_row(csv);
    }
}

static void write_task_counts(struct sheet *sheet, const struct task_counts *task_counts)
{
    sheet->task_counts = task_counts;
    vector_for_each (process, &task_counts->processes) {
        if (!process->threads.count)
            write_task(sheet, &process->task, NULL, &process->tally);
        vector_for_each (thread, &process->threads)
            write_task(sheet, &process->task, &thread->task, &thread->tally);
    }
}

int count_csv_write(FILE *out, const struct report *report)
{
    static const char *const columns[] = {"period", "start_ns", "end_ns", "pid",  "comm",
                                          "tid",    "thread",   "kind",   "name", "count",
                                          "user",   "kernel",   "ns",     "exact"};
    struct count_result result;
    struct sheet sheet = {.csv.out = out, .result = &result};
    int error = count_result_read(report, &result);

    if (!error) {
        for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
            csv_text(&sheet.csv, columns[i]);
        csv_end_row(&sheet.csv);
        vector_for_each (interval, &result.intervals)
            write_task_counts(&sheet, interval);
        write_task_counts(&sheet, &result.whole);
    }
    count_result_free(&result);
    return error;
}
